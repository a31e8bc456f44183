//! The files in `systemd/` and `launchd/`, with one user's paths.

use qcr_client::service::Manager;

const SOCKET: &str = include_str!("../../systemd/qcrd.socket");
const SERVICE: &str = include_str!("../../systemd/qcrd.service");
const PLIST: &str = include_str!("../../launchd/qcrd.plist");

/// None of them holds a control character.
pub struct Values<'a> {
    pub name: &'a str,
    pub program: &'a str,
    pub home: &'a str,
    pub socket: &'a str,
}

/// In the order of `Service::files`.
pub fn render(manager: Manager, values: &Values<'_>) -> Vec<String> {
    let Values { name, program, home, socket } = values;
    if manager == Manager::Launchd {
        let string = |text: &str| {
            let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
            format!("<string>{text}</string>")
        };
        let defaults = [("qcrd", name), ("/usr/local/bin/qcrd", program), ("~/.qcr", home)];
        return vec![fill(PLIST, &defaults.map(|(old, new)| (string(old), string(new))))];
    }
    // systemd refuses a program whose own path has these. The colon turns `$` into plain text.
    let start = if program.contains(['"', '\'', '\\']) {
        format!(":/bin/sh -c 'exec \"$0\" --service' {}", quoted(program))
    } else {
        format!(":{} --service", quoted(program))
    };
    let lines = [
        ("ListenStream=", socket.replace('%', "%%")),
        ("ExecStart=", start),
        ("Environment=", quoted(&format!("QCR_HOME={home}"))),
    ];
    let lines = lines.map(|(key, value)| (key.to_owned(), format!("{key}{value}")));
    vec![fill(SOCKET, &lines), fill(SERVICE, &lines)]
}

/// Replaces each line that starts with the first of a pair by the second.
fn fill(template: &str, lines: &[(String, String)]) -> String {
    let filled = template.lines().map(|line| {
        let (indent, text) = line.split_at(line.len() - line.trim_start().len());
        let new = lines.iter().find(|(start, _)| text.starts_with(start));
        format!("{indent}{}\n", new.map_or(text, |(_, new)| new))
    });
    filled.collect()
}

fn quoted(word: &str) -> String {
    format!("\"{}\"", word.replace('\\', "\\\\").replace('"', "\\\"").replace('%', "%%"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_launch_agent_holds_its_paths_as_text() {
        let values =
            Values { name: "qcrd-1", program: "/R&D/qcrd", home: "/a</string>", socket: "" };
        let plist = render(Manager::Launchd, &values).remove(0);
        for text in ["qcrd-1", "/R&amp;D/qcrd", "/a&lt;/string&gt;", "--service"] {
            assert!(plist.contains(&format!(" <string>{text}</string>\n")), "{text} in {plist}");
        }
    }
}
