//! The options that limit spending. Doc comments here are the help text.

use clap::Args;
use qcr_proto::v1::Budget;

/// What one run may spend.
#[derive(Args, Clone, Copy, Default, PartialEq)]
pub struct BudgetArgs {
    /// Pause and ask once a run has cost this many US dollars, such as 2.50
    #[arg(long, value_name = "DOLLARS", value_parser = dollars, allow_negative_numbers = true)]
    max_cost: Option<f64>,
    /// Pause and ask once a run has used this many tokens, such as 500k or 1.5M
    #[arg(long, value_name = "N", value_parser = tokens, allow_negative_numbers = true)]
    max_tokens: Option<u64>,
}

/// What a session may spend.
#[derive(Args, Default)]
pub struct SessionBudgetArgs {
    /// As --max-cost, for the whole session with its sub-agents and teammates
    #[arg(long, value_name = "DOLLARS", value_parser = dollars, allow_negative_numbers = true)]
    max_session_cost: Option<f64>,
    /// As --max-tokens, for the whole session with its sub-agents and teammates
    #[arg(long, value_name = "N", value_parser = tokens, allow_negative_numbers = true)]
    max_session_tokens: Option<u64>,
}

/// What a scheduled job may spend in a day.
#[derive(Args)]
pub struct DailyBudgetArgs {
    /// As --max-cost, for all of the job's runs from midnight to midnight [default: 20]
    #[arg(long, value_name = "DOLLARS", value_parser = dollars, allow_negative_numbers = true)]
    max_daily_cost: Option<f64>,
    /// As --max-tokens, for all of the job's runs from midnight to midnight [default: 20M]
    #[arg(long, value_name = "N", value_parser = tokens, allow_negative_numbers = true)]
    max_daily_tokens: Option<u64>,
}

impl DailyBudgetArgs {
    pub fn budget(&self) -> Option<Budget> {
        budget(self.max_daily_cost, self.max_daily_tokens)
    }
}

impl BudgetArgs {
    pub fn budget(&self) -> Option<Budget> {
        budget(self.max_cost, self.max_tokens)
    }
}

impl SessionBudgetArgs {
    pub fn budget(&self) -> Option<Budget> {
        budget(self.max_session_cost, self.max_session_tokens)
    }
}

/// A value for `qcr config set`: a budget's limit is read as the flags read it.
pub fn setting(key: &str, text: String) -> Result<String, &'static str> {
    match key.trim().split('.').collect::<Vec<_>>()[..] {
        _ if ["default", "null"].contains(&text.trim()) => Ok(text),
        ["budget", _, "cost"] => dollars(&text).map(|amount| amount.to_string()),
        ["budget", _, "tokens"] => tokens(&text).map(|amount| amount.to_string()),
        _ => Ok(text),
    }
}

/// Such as "$5.00 or 5000000 tokens".
pub fn describe(budget: Budget) -> String {
    let tokens = budget.tokens.map(|tokens| format!("{tokens} tokens"));
    Vec::from_iter(budget.cost_usd.map(qcr_client::show::dollars).into_iter().chain(tokens))
        .join(" or ")
}

fn budget(cost_usd: Option<f64>, tokens: Option<u64>) -> Option<Budget> {
    (cost_usd.is_some() || tokens.is_some()).then_some(Budget { cost_usd, tokens })
}

fn dollars(text: &str) -> Result<f64, &'static str> {
    let text = text.trim().to_lowercase();
    let bare = ["usd", "$"].iter().fold(text.as_str(), |text, unit| {
        text.strip_prefix(unit).or(text.strip_suffix(unit)).unwrap_or(text).trim()
    });
    number(bare).ok_or("give US dollars above 0, such as 2.50 (a shell takes $2 for a variable)")
}

fn tokens(text: &str) -> Result<u64, &'static str> {
    let text = text.trim().to_lowercase();
    let scaled = [('k', 1e3), ('m', 1e6), ('b', 1e9)]
        .into_iter()
        .find_map(|(suffix, scale)| Some((text.strip_suffix(suffix)?.trim_end(), scale)));
    let (digits, scale) = scaled.unwrap_or((&text, 1.0));
    // `500.000` is half a million to some and 500 to others.
    let count = number(digits).filter(|_| scaled.is_some() || !digits.contains('.'));
    let count = count.map(|count| (count * scale).round() as u64).filter(|count| *count > 0);
    count.ok_or("give a whole number above 0, such as 500k, 1.5M or 1,000,000")
}

/// A comma must set off three digits, since `2,50` may be meant as two and a half.
fn number(text: &str) -> Option<f64> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let mut groups = whole.split(',');
    let first = groups.next()?;
    let grouped = !fraction.contains(',')
        && groups.all(|group| group.len() == 3 && !matches!(first, "" | "0"));
    let number: f64 = text.replace([',', '_'], "").parse().ok()?;
    (grouped && number.is_finite() && number > 0.0).then_some(number)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_are_read_as_people_write_them() {
        for text in ["2", "2.00", "$2", "2$", " USD 2 ", "2 usd"] {
            assert_eq!(dollars(text), Ok(2.0), "{text}");
        }
        assert_eq!([".5", "$1,000.50"].map(dollars), [Ok(0.5), Ok(1000.5)]);
        for text in ["1500000", "1,500,000", "1_500_000", "1.5M", "1.5 m", "1500k", "1,500K"] {
            assert_eq!(tokens(text), Ok(1_500_000), "{text}");
        }
    }

    #[test]
    fn an_amount_that_could_mean_two_things_is_refused() {
        for text in ["2,50", "0,500", "1.000,50", "1.5,0", "€2", "2k"] {
            assert!(dollars(text).is_err(), "{text}");
        }
        for text in ["500.000", "1,5M", "0.0001k", "k", "$5"] {
            assert!(tokens(text).is_err(), "{text}");
        }
    }
}
