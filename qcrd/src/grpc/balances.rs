//! `BudgetService`.

use std::sync::Arc;

use qcr_proto::v1::budget_service_server::BudgetService;
use qcr_proto::v1::{self, BudgetScope};
use tonic::{Request, Response, Status};

use super::{budgets, decode};
use crate::budgets::{Balance, Budgets, Scope};
use crate::sessions::SessionError;

pub struct Service(pub Arc<Budgets>);

#[tonic::async_trait]
impl BudgetService for Service {
    async fn list_budgets(
        &self,
        request: Request<v1::ListBudgetsRequest>,
    ) -> Result<Response<v1::ListBudgetsResponse>, Status> {
        let v1::ListBudgetsRequest { session_id, environment } = request.into_inner();
        let id = (!session_id.is_empty()).then(|| session_id.into());
        let (budgets, env) = (self.0.clone(), environment.map(decode::env).unwrap_or_default());
        let report = tokio::task::spawn_blocking(move || budgets.report(id.as_ref(), env));
        let found = report.await.map_err(|_| SessionError::Crashed)??;
        Ok(Response::new(v1::ListBudgetsResponse { balances: found.iter().map(balance).collect() }))
    }
}

fn balance(balance: &Balance) -> v1::Balance {
    let scope = match balance.scope {
        Scope::Run => BudgetScope::Run,
        Scope::Session => BudgetScope::Session,
        Scope::Schedule => BudgetScope::Schedule,
        Scope::Day => BudgetScope::Day,
    };
    v1::Balance {
        scope: scope.into(),
        limit: Some(budgets::encode(balance.limit)),
        spent_usd: balance.cost,
        spent_tokens: balance.tokens,
        estimated: balance.is_estimate,
        renewals: balance.allowance.renewals,
    }
}
