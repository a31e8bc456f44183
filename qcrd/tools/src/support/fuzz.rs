//! Diagrams, pages, addresses and replacements, changed at random.

use qcr_fuzz::{holds, text};

use super::cancel::Cancel;
use super::substitute::Substitution;
use super::web::Address;
use super::{diagram, html};

#[test]
fn a_diagram_that_passes_names_its_type_and_passes_again() {
    let samples = [
        "```mermaid\n---\ntitle: a\n---\n%%{init: {}}%%\ngraph TD; A[\"a (b\"] --> B{c}\nsubgraph s\nC\nend\n```",
        "sequenceDiagram\nloop each\nA->>B: hi\nend",
    ];
    holds(text(&samples), |text| {
        let Ok(checked) = diagram::check(&text) else { return };
        assert!(checked.source.contains(checked.kind));
        assert_eq!(diagram::check(checked.source).unwrap().kind, checked.kind);
    });
}

#[test]
fn any_page_is_read_without_the_script_before_it() {
    let page = "<title>T</title><base href=/b/><main><h1>A</h1><ol start=3><li><a href='../x?y#z'>é</a>\
        <img src=//h/i alt=i></ol><table><tr><th colspan=2>a<td>b</table><pre><code class=language-c>x</code></pre></main>";
    let url = "https://example.com/a/b".parse().unwrap();
    holds(text(&[page]), |page| {
        let page = html::parse(&format!("<script>unseen</script>{page}"), &Cancel::default());
        assert!(!html::readable(page.unwrap(), &url).contains("unseen"));
    });
}

#[test]
fn an_address_that_is_taken_has_a_host_for_the_gate_to_judge() {
    let samples =
        ["https://user@example.com:8443/a?b#c", "example.com/a", "http://[::1]/", "0x7f.1"];
    holds(text(&samples), |text| {
        let Ok(address) = Address::parse(&text) else { return };
        let effect = address.effect();
        assert!(matches!(effect, qcr_core::gate::Effect::Network { host, .. } if !host.is_empty()));
    });
}

#[test]
fn a_replacement_leaves_text_text() {
    let patterns = text(&[r"(?P<a>\w+) (é)?", r"^|\b$", "(?-u:.)"]);
    holds((patterns, text(&["${a}_$2 $$ \\1\\n"])), |(pattern, replacement)| {
        let Ok(substitution) = Substitution::new(&pattern, &replacement) else { return };
        if let Ok(Some(new)) = substitution.apply("one é\r\ntwo 中\n".as_bytes()) {
            assert!(new.matches > 0);
            assert!(pattern.contains("-u") || str::from_utf8(&new.bytes).is_ok());
        }
    });
}
