//! `TrustService`, and the part of an answer that saves rules.

use std::sync::Arc;

use qcr_core::env::Env;
use qcr_core::paths::Places;
use qcr_core::settings::{self, Record, Trust, TrustState};
use qcr_core::text::one_line;
use qcr_proto::v1;
use qcr_proto::v1::trust_service_server::TrustService;
use tonic::{Request, Response, Status};

use super::settings::{caller, refusal};
use super::status::{Reply, from_person};
use crate::sessions::Sessions;

pub struct Service(pub Arc<Sessions>);

impl Service {
    fn project(
        &self,
        directory: &str,
        environment: Option<v1::Environment>,
    ) -> Result<(Places, Env), Status> {
        if directory.is_empty() {
            return Err(Status::invalid_argument("a directory is needed, to tell which project"));
        }
        caller(&self.0, directory, environment)
    }

    async fn decide(
        &self,
        places: &Places,
        change: impl FnOnce(&mut Record) + Send + 'static,
    ) -> Result<bool, Status> {
        let changed = update(places.clone(), change).await?;
        self.0.reconsider(&places.project).await?;
        Ok(changed)
    }
}

#[tonic::async_trait]
impl TrustService for Service {
    async fn get_trust(
        &self,
        request: Request<v1::GetTrustRequest>,
    ) -> Reply<v1::GetTrustResponse> {
        let v1::GetTrustRequest { directory, environment } = request.into_inner();
        let (places, env) = self.project(&directory, environment)?;
        let trust = settings::load(&places, &env).map_err(refusal)?.trust;
        Ok(Response::new(v1::GetTrustResponse { trust: Some(encode(&places, trust)) }))
    }

    async fn grant_trust(
        &self,
        request: Request<v1::GrantTrustRequest>,
    ) -> Reply<v1::GrantTrustResponse> {
        let v1::GrantTrustRequest { directory, digest } = from_person(request)?;
        let (places, env) = self.project(&directory, None)?;
        let trust = settings::load(&places, &env).map_err(refusal)?.trust;
        if trust.digest() != digest {
            return Err(Status::aborted(
                "the project's settings changed after they were shown; look again with `qcr trust`",
            ));
        }
        self.decide(&places, move |record| trust.grant(record)).await?;
        let trust = settings::load(&places, &env).map_err(refusal)?.trust;
        Ok(Response::new(v1::GrantTrustResponse { trust: Some(encode(&places, trust)) }))
    }

    async fn revoke_trust(
        &self,
        request: Request<v1::RevokeTrustRequest>,
    ) -> Reply<v1::RevokeTrustResponse> {
        let (places, _) = self.project(&from_person(request)?.directory, None)?;
        let changed = self.decide(&places, Record::revoke_trust).await?;
        Ok(Response::new(v1::RevokeTrustResponse {
            project: places.project.display().to_string(),
            changed,
        }))
    }

    async fn list_saved_rules(
        &self,
        request: Request<v1::ListSavedRulesRequest>,
    ) -> Reply<v1::ListSavedRulesResponse> {
        let (places, _) = self.project(&request.get_ref().directory, None)?;
        let rules = Record::read(&places).map_err(refusal)?.allow.into_iter().map(String::from);
        Ok(Response::new(v1::ListSavedRulesResponse { rules: rules.collect() }))
    }

    async fn delete_saved_rule(
        &self,
        request: Request<v1::DeleteSavedRuleRequest>,
    ) -> Reply<v1::DeleteSavedRuleResponse> {
        let v1::DeleteSavedRuleRequest { directory, rule } = from_person(request)?;
        let (places, _) = self.project(&directory, None)?;
        let missing = format!(
            "{:?} is not saved for this project; see `qcr trust rules`",
            one_line(&rule, 200)
        );
        let delete =
            move |record: &mut Record| record.allow.retain(|saved| saved.as_str() != rule.trim());
        match self.decide(&places, delete).await? {
            true => Ok(Response::new(v1::DeleteSavedRuleResponse {})),
            false => Err(Status::not_found(missing)),
        }
    }
}

pub(super) async fn update(
    places: Places,
    change: impl FnOnce(&mut Record) + Send + 'static,
) -> Result<bool, Status> {
    let updated = tokio::task::spawn_blocking(move || Record::update(&places, change)).await;
    updated.map_err(|error| Status::internal(error.to_string()))?.map_err(refusal)
}

fn encode(places: &Places, trust: Trust) -> v1::Trust {
    let state = match trust.state {
        TrustState::Untrusted => v1::TrustState::Untrusted,
        TrustState::Changed => v1::TrustState::Changed,
        TrustState::Trusted => v1::TrustState::Trusted,
        TrustState::ForThisRun => v1::TrustState::ForThisRun,
    };
    let digest = trust.digest();
    let items = trust.items.into_iter().map(|item| v1::TrustItem {
        file: item.file.display().to_string(),
        name: item.name,
        value_json: item.value,
        is_new: item.is_new,
    });
    v1::Trust {
        project: places.project.display().to_string(),
        state: state.into(),
        items: items.collect(),
        needs_decision: trust.needs_decision,
        digest,
    }
}
