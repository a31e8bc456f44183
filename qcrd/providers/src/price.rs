//! What a request cost.

use qcr_core::message::Usage;
use qcr_core::settings::Price;

/// Fills in `cost` and `unpriced`. Tokens with no known rate add nothing and set `unpriced`.
pub(crate) fn charge(usage: &mut Usage, price: Option<Price>) {
    // No request has no input: the server did not count.
    let Some(price) = price.filter(|_| usage.input > 0) else {
        usage.unpriced = true;
        return;
    };
    let surcharge = price.surcharge.filter(|surcharge| usage.input > surcharge.above);
    let (on_input, on_output) = surcharge.map_or((1.0, 1.0), |more| (more.input, more.output));
    let fresh = usage.input.saturating_sub(usage.cache_read).saturating_sub(usage.cache_write);
    for (tokens, rate, factor) in [
        (fresh, Some(price.input), on_input),
        (usage.cache_read, price.cache_read, on_input),
        (usage.cache_write, price.cache_write, on_input),
        (usage.output, Some(price.output), on_output),
    ] {
        match rate {
            Some(rate) => usage.cost += tokens as f64 * rate * factor / 1e6,
            None => usage.unpriced |= tokens > 0,
        }
    }
}

#[cfg(test)]
mod tests {
    use qcr_core::settings::Surcharge;

    use super::*;

    const PRICE: Price = Price {
        input: 2.0,
        output: 10.0,
        cache_read: Some(0.5),
        cache_write: None,
        surcharge: Some(Surcharge { above: 3_000_000, input: 2.0, output: 1.5 }),
    };

    /// Takes millions of tokens.
    fn cost(
        [input, cache_read, cache_write, output]: [u64; 4],
        price: Option<Price>,
    ) -> (f64, bool) {
        let mut usage = Usage {
            input: input * 1_000_000,
            cache_read: cache_read * 1_000_000,
            cache_write: cache_write * 1_000_000,
            output: output * 1_000_000,
            ..Usage::default()
        };
        charge(&mut usage, price);
        (usage.cost, usage.unpriced)
    }

    #[test]
    fn cached_input_has_its_own_rate() {
        assert_eq!(cost([3, 2, 0, 1], Some(PRICE)), (13.0, false));
    }

    #[test]
    fn a_long_request_pays_the_surcharge() {
        assert_eq!(cost([4, 0, 0, 1], Some(PRICE)), (31.0, false));
    }

    #[test]
    fn what_is_not_known_is_never_free() {
        assert_eq!(cost([1, 0, 0, 1], None), (0.0, true));
        assert_eq!(cost([2, 0, 1, 0], Some(PRICE)), (2.0, true));
        assert_eq!(cost([0, 0, 0, 0], Some(PRICE)), (0.0, true));
    }
}
