//! What is worked out from files once for each reading of the settings, and so afresh for each turn.

use std::any::Any;
use std::sync::{Arc, OnceLock};

/// It holds one value, of a type that only its user knows.
#[derive(Clone, Debug, Default)]
pub struct Memo(Arc<OnceLock<Arc<dyn Any + Send + Sync>>>);

impl Memo {
    pub fn get<T: Any + Send + Sync>(&self, make: impl Fn() -> T) -> Arc<T> {
        let kept = self.0.get_or_init(|| Arc::new(make())).clone();
        kept.downcast().unwrap_or_else(|_| Arc::new(make()))
    }
}

/// It follows from the other settings.
impl PartialEq for Memo {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}
