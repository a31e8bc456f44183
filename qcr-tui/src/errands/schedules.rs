//! `/loop`: repeat a prompt in this session, or pause and delete what is scheduled in it.

use qcr_client::new_id;
use qcr_client::show::{mode_name, short_id};
use qcr_proto::v1::{
    CreateScheduleRequest, DeleteScheduleRequest, ListSchedulesRequest, PauseScheduleRequest,
    ResumeScheduleRequest, Schedule, ScheduleSpec, ScheduleState,
};
use ratatui::text::Span;
use rust_i18n::t;

use super::step::{Card, End, Errand, Place, Step};
use crate::daemon::{Result, call};
use crate::text::{self, format};
use crate::transcript::note;
use crate::widgets::{Item, Picker};

const UNITS: &[&str] = &["sec", "second", "min", "minute", "hr", "hour", "day", "week"];

/// The errand for `/loop argument`; `None` if that is not a schedule and a prompt.
pub fn repeat(argument: &str) -> Option<Errand> {
    let (when, prompt) = split(argument).filter(|(_, prompt)| !prompt.is_empty())?;
    let spec = ScheduleSpec { when: when.into(), prompt: prompt.into(), ..Default::default() };
    Some(Errand::with((spec, format!("/loop {argument}")), create))
}

/// The schedule comes first, or last after "every".
fn split(argument: &str) -> Option<(&str, &str)> {
    if let Some(quote) = argument.chars().next().filter(|first| "\"'".contains(*first))
        && let Some((when, prompt)) = argument[1..].split_once(quote)
        && when.starts_with(|c: char| c.is_ascii_digit() || "*@".contains(c))
    {
        return Some((when, prompt.trim()));
    }
    let leading = schedule_words(argument).map(|count| after_words(argument, count));
    let trailing = || {
        let (prompt, when) = argument.split_at(argument.to_ascii_lowercase().rfind(" every ")?);
        let is_whole = schedule_words(when)? == when.split_whitespace().count();
        is_whole.then_some((when.trim(), prompt.trim()))
    };
    leading.map(|rest| (argument[..argument.len() - rest.len()].trim(), rest)).or_else(trailing)
}

/// How many of the first words make a schedule. The daemon judges whether it is a sound one.
fn schedule_words(text: &str) -> Option<usize> {
    let words: Vec<_> = text.split_whitespace().take(5).map(str::to_lowercase).collect();
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    let is_field = |word: &&str| word.chars().all(|c| c.is_ascii_digit() || "*/,-".contains(c));
    let is_unit = |word: &str| {
        UNITS.contains(&word.trim_end_matches('s')) || ["s", "m", "h", "d"].contains(&word)
    };
    let is_length = |word: &&str| {
        word.starts_with(|c: char| c.is_ascii_digit())
            && word.ends_with(['s', 'm', 'h', 'd'])
            && word.trim_start_matches(|c: char| c.is_ascii_digit()).len() == 1
    };
    if words.len() == 5 && words[..3].iter().all(is_field) {
        return Some(5);
    }
    let every = usize::from(words.first() == Some(&"every"));
    let count = match &words[every..] {
        [number, unit, ..] if number.parse::<f64>().is_ok() && is_unit(unit) => 2,
        all @ [first, ..] if first.starts_with(|c: char| c.is_ascii_digit() || c == '@') => {
            all.iter().take_while(|word| is_length(word)).count().max(1)
        }
        [unit, ..] if every == 1 && is_unit(unit) => 1,
        ["hourly" | "daily" | "weekly", ..] => 1,
        _ => return None,
    };
    Some(every + count)
}

fn after_words(text: &str, count: usize) -> &str {
    (0..count)
        .fold(text, |rest, _| rest.trim_start_matches(|c: char| !c.is_whitespace()).trim_start())
}

async fn create(place: Place, (spec, typed): (ScheduleSpec, String)) -> Result<Step> {
    let request = CreateScheduleRequest {
        schedule_id: short_id(&new_id()).into(),
        spec: Some(ScheduleSpec { session_id: place.session.id.clone(), ..spec }),
        environment: place.project().1,
        options: None,
    };
    let daemon = &place.daemon;
    Ok(match call!(daemon.ask, schedules.create_schedule, request).await {
        Ok(made) => {
            let job = made.schedule.unwrap_or_default();
            let mode = mode_name(job.approval_mode());
            place.say(&t!("loop.made", id = job.id, state = state(&job), mode = mode))
        }
        Err(error) => Step::End(End::Returned(note::error(&error.to_string(), place.width), typed)),
    })
}

pub async fn pick(place: Place) -> Result<Step> {
    let (daemon, session_id) = (&place.daemon, place.session.id.clone());
    // No id would mean every session's.
    let jobs = match session_id.is_empty() {
        true => Vec::new(),
        false => {
            let request = ListSchedulesRequest { session_id, include_ended: false };
            call!(daemon.ask, schedules.list_schedules, request).await?.schedules
        }
    };
    if jobs.is_empty() {
        return Ok(place.say(&t!("loop.none")));
    }
    let item = |job: Schedule| {
        let spec = job.spec.clone().unwrap_or_default();
        let label = text::fit([Span::raw(&spec.prompt)], place.width / 2).to_string();
        Item::new(label, format!("{} · {}", spec.when, state(&job)), Errand::with(job, open))
    };
    Ok(Step::Pick(Box::new(Picker::new(t!("loop.pick"), jobs.into_iter().map(item).collect()))))
}

fn state(job: &Schedule) -> String {
    let time = &job.next_local;
    match (job.state(), job.jitter_ms) {
        (ScheduleState::Paused, _) => t!("loop.paused").into(),
        _ if time.is_empty() => t!("loop.untimed").into(),
        (_, 0) => t!("loop.next", time = time).into(),
        (_, jitter) => {
            let jitter = format::duration(jitter.unsigned_abs());
            t!("loop.next", time = format!("{time} (+{jitter})")).into()
        }
    }
}

async fn open(_: Place, job: Schedule) -> Result<Step> {
    let spec = job.spec.clone().unwrap_or_default();
    let switch = match job.state() {
        ScheduleState::Paused => {
            (t!("loop.resume").into(), Some(Errand::with(job.id.clone(), resume)))
        }
        _ => (t!("loop.pause").into(), Some(Errand::with(job.id.clone(), pause))),
    };
    let choices = vec![
        (t!("jobs.back").into(), Some(Errand::new(pick))),
        switch,
        (t!("loop.delete").into(), Some(Errand::with(job.id.clone(), delete))),
    ];
    let headline = format!("{} · {} · {}", job.id, spec.when, state(&job));
    let body = move |width| {
        let lines = spec.prompt.lines().chain(job.reason.lines());
        lines.flat_map(|line| text::wrap([Span::raw(line)], width)).collect()
    };
    Ok(Step::Ask(Card { headline, body: Box::new(body), choices, selected: 0 }))
}

async fn pause(place: Place, schedule_id: String) -> Result<Step> {
    let daemon = &place.daemon;
    let paused = call!(daemon.ask, schedules.pause_schedule, PauseScheduleRequest { schedule_id });
    Ok(tell(&place, &paused.await?.schedule.unwrap_or_default()))
}

async fn resume(place: Place, schedule_id: String) -> Result<Step> {
    let (daemon, request) =
        (&place.daemon, ResumeScheduleRequest { schedule_id, environment: None });
    let resumed = call!(daemon.ask, schedules.resume_schedule, request);
    Ok(tell(&place, &resumed.await?.schedule.unwrap_or_default()))
}

async fn delete(place: Place, id: String) -> Result<Step> {
    let (daemon, request) = (&place.daemon, DeleteScheduleRequest { schedule_id: id.clone() });
    call!(daemon.ask, schedules.delete_schedule, request).await?;
    Ok(place.say(&t!("loop.deleted", id = id)))
}

fn tell(place: &Place, job: &Schedule) -> Step {
    place.say(&format!("{} · {}", job.id, state(job)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_schedule_is_told_from_the_prompt() {
        for (typed, parts) in [
            ("90m check it", Some(("90m", "check it"))),
            ("1h 30m 2nd try", Some(("1h 30m", "2nd try"))),
            ("every 5 minutes  look\nagain", Some(("every 5 minutes", "look\nagain"))),
            ("*/5 * * * mon-fri /review", Some(("*/5 * * * mon-fri", "/review"))),
            ("'0 9 * * 1' say \"hi\"", Some(("0 9 * * 1", "say \"hi\""))),
            ("check every test every hour", Some(("every hour", "check every test"))),
            ("看看 Every 20m", Some(("Every 20m", "看看"))),
            ("check every 2nd test", None),
            ("check the build", None),
        ] {
            assert_eq!(super::split(typed), parts, "{typed}");
        }
    }
}
