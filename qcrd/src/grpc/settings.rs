//! `SettingsService`.

use std::path::Path;
use std::sync::Arc;

use qcr_core::env::Env;
use qcr_core::id::SessionId;
use qcr_core::paths::Places;
use qcr_core::settings::{self, Explained, Key, Setting, Settings, SettingsError, Source};
use qcr_proto::v1::settings_service_server::SettingsService;
use qcr_proto::v1::{self, SettingSource};
use tonic::{Code, Request, Response, Status};

use super::decode;
use super::status::{Reply, from_person, status, with_code};
use crate::sessions::Sessions;

pub struct Service(pub Arc<Sessions>);

/// The places and variables that a session made by the caller would have.
pub(super) fn caller(
    sessions: &Sessions,
    directory: &str,
    environment: Option<v1::Environment>,
) -> Result<(Places, Env), Status> {
    let env = environment.map(decode::env).unwrap_or_default();
    let directory = Path::new(if directory.is_empty() { "/" } else { directory });
    let places = sessions.workshop().new_places(&SessionId::random(), directory, &env);
    Ok((places.map_err(status)?, env))
}

#[tonic::async_trait]
impl SettingsService for Service {
    async fn list_settings(
        &self,
        request: Request<v1::ListSettingsRequest>,
    ) -> Reply<v1::ListSettingsResponse> {
        let v1::ListSettingsRequest { directory, environment } = request.into_inner();
        let (places, env) = caller(&self.0, &directory, environment)?;
        let explained = Explained::load(&places, &env).map_err(refusal)?;
        let settings = explained.list().into_iter().map(encode).collect();
        Ok(Response::new(v1::ListSettingsResponse { settings, warnings: explained.warnings }))
    }

    async fn get_setting(
        &self,
        request: Request<v1::GetSettingRequest>,
    ) -> Reply<v1::GetSettingResponse> {
        let v1::GetSettingRequest { directory, environment, key } = request.into_inner();
        let (places, env) = caller(&self.0, &directory, environment)?;
        let explained = Explained::load(&places, &env).map_err(refusal)?;
        let setting = Key::parse(&key).and_then(|key| explained.get(&key)).map_err(refusal)?;
        let setting = Some(encode(setting));
        Ok(Response::new(v1::GetSettingResponse { setting, warnings: explained.warnings }))
    }

    async fn update_setting(
        &self,
        request: Request<v1::UpdateSettingRequest>,
    ) -> Reply<v1::UpdateSettingResponse> {
        let v1::UpdateSettingRequest { directory, environment, key, value, project } =
            from_person(request)?;
        if project && directory.is_empty() {
            return Err(Status::invalid_argument("a project's setting needs a directory"));
        }
        let (places, env) = caller(&self.0, &directory, environment)?;
        let path = if project { places.project_settings() } else { places.user_settings() };
        let is_rules = key.trim_start().starts_with("permissions");
        let reach = if project { places.project.clone() } else { "/".into() };
        let update = move || {
            let key = Key::parse(&key)?;
            let changed = settings::edit(&path, &key, value.as_deref())?;
            // The change stands even if another layer is broken.
            let (setting, warnings) = match Explained::load(&places, &env) {
                Ok(explained) => (explained.get(&key).ok().map(encode), explained.warnings),
                Err(error) => (None, vec![error.to_string()]),
            };
            let path = path.display().to_string();
            Ok(v1::UpdateSettingResponse { path, changed, setting, warnings })
        };
        let updated = tokio::task::spawn_blocking(update).await;
        let updated = updated.map_err(|error| Status::internal(error.to_string()))?;
        let updated = updated.map_err(refusal)?;
        if is_rules {
            self.0.reconsider(&reach).await?;
        }
        Ok(Response::new(updated))
    }

    async fn get_settings_schema(
        &self,
        _: Request<v1::GetSettingsSchemaRequest>,
    ) -> Reply<v1::GetSettingsSchemaResponse> {
        let schema_json = format!("{:#}", Settings::schema());
        Ok(Response::new(v1::GetSettingsSchemaResponse { schema_json }))
    }
}

pub(super) fn refusal(error: SettingsError) -> Status {
    let code = match error {
        SettingsError::UnknownKey(_) | SettingsError::BadValue { .. } => Code::InvalidArgument,
        _ => Code::FailedPrecondition,
    };
    with_code(code, &error)
}

fn encode(setting: Setting) -> v1::Setting {
    let (source, origin) = match setting.source {
        Source::Default => (SettingSource::Default, String::new()),
        Source::User(path) => (SettingSource::User, path.display().to_string()),
        Source::Project(path) => (SettingSource::Project, path.display().to_string()),
        Source::Variable(name) => (SettingSource::Environment, name),
    };
    v1::Setting {
        key: setting.key.to_string(),
        value_json: setting.value.to_string(),
        source: source.into(),
        origin,
        description: setting.description.into(),
    }
}
