//! The questions that the model can put to a server, and their answers as text.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use lsp_types::{
    DiagnosticSeverity, GotoDefinitionResponse, Hover, HoverContents, Location, MarkedString,
};
use qcr_core::text::without_middle;
use qcr_core::tool::{Context, ToolError, blocking};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::documents::naming;
use super::error::Error;
use super::launch::Launch;
use super::pool::LanguageServers;
use super::position::Spot;
use super::server::Server;
use super::sources::{Sources, list};
use super::status::Status;
use super::{diagnostics, symbols};

const MAX_HOVER_CHARS: usize = 4_000;
const MAX_LOCATIONS: usize = 200;
const MAX_DIAGNOSTICS: usize = 100;
/// Enough for most signatures.
const LINES_AFTER_DEFINITION: usize = 4;

const STILL_BUSY: &str = "The server is still working on the project, so this may be incomplete";
const UNREPORTED: &str = "The server has said nothing about this version of the file";
const TOO_LARGE: &str = "The project is too large to check for changes, so only files that were \
    asked about are sure to be current";

pub enum Query {
    Hover(Spot),
    Definition(Spot),
    References(Spot),
    Outline,
    Symbols(String),
    Diagnostics,
}

struct Asking<'a> {
    server: &'a Arc<Server>,
    file: &'a Path,
    cx: &'a Context,
    limit: Duration,
    notes: Vec<String>,
}

impl Query {
    pub async fn ask(
        &self,
        file: &Path,
        launch: &Launch,
        servers: &LanguageServers,
        cx: &Context,
    ) -> Result<String, ToolError> {
        let (server, limit) = (&servers.get(launch, cx)?, cx.settings.lsp.timeout());
        let asking = Asking { server, file, cx, limit, notes: Vec::new() };
        asking.answer(self).await.map_err(|error| error.of_server(launch.command_line()))
    }

    fn nothing(&self) -> String {
        match self {
            Self::Hover(spot) | Self::Definition(spot) | Self::References(spot) => {
                format!("Nothing was found: {}.", spot.description)
            }
            Self::Outline | Self::Symbols(_) => "No symbols were found.".into(),
            Self::Diagnostics => "No problems were reported.".into(),
        }
    }
}

impl Asking<'_> {
    async fn answer(mut self, query: &Query) -> Result<String, Error> {
        let (server, deadline) = (self.server, Instant::now() + self.limit);
        server.sync(&[self.file.into()], self.limit).await?;
        let mut indexed = server.indexed(self.limit).await?;
        let mut text = self.attempt(query).await?;
        // A question can itself set off the indexing that its answer needs.
        if text.is_empty() && (!indexed || server.connection.status().indexed_at().is_none()) {
            indexed = server.connection.until(deadline, Status::indexed_at).await?;
            text = self.attempt(query).await?;
        }
        if text.is_empty() {
            if !indexed {
                return Err(Error::Busy(self.limit));
            }
            text = query.nothing();
            let complaint = server.connection.status().complaint.clone();
            self.notes.extend(complaint.map(|complaint| format!("The server said: {complaint}")));
        }
        if !indexed && self.notes.is_empty() {
            self.notes.push(STILL_BUSY.into());
        }
        self.notes.extend(server.documents.lock().await.too_large.then(|| TOO_LARGE.into()));
        Ok(self.notes.iter().fold(text, |text, note| format!("{text}\n[{note}]")))
    }

    /// Empty if the server has nothing.
    async fn attempt(&mut self, query: &Query) -> Result<String, Error> {
        self.notes.clear();
        match query {
            Query::Hover(spot) => self.hover(spot).await,
            Query::Definition(spot) => {
                self.quote(self.definitions(spot).await?, LINES_AFTER_DEFINITION).await
            }
            Query::References(spot) => {
                let mut params = self.at(spot);
                params["context"] = json!({"includeDeclaration": true});
                let found = self.request("referencesProvider", "textDocument/references", params);
                self.quote(found.await?.unwrap_or_default(), 0).await
            }
            Query::Outline => {
                let method = "textDocument/documentSymbol";
                let found = self.request("documentSymbolProvider", method, naming(self.file));
                Ok(found.await?.map(symbols::outline).unwrap_or_default())
            }
            Query::Symbols(query) => {
                let params = json!({ "query": query });
                let found = self.request("workspaceSymbolProvider", "workspace/symbol", params);
                let (found, query) = (found.await?.unwrap_or_default(), query.clone());
                self.with_sources(move |sources| symbols::matches(found, &query, sources)).await
            }
            Query::Diagnostics => self.diagnostics().await,
        }
    }

    async fn hover(&self, spot: &Spot) -> Result<String, Error> {
        let hover = self.request("hoverProvider", "textDocument/hover", self.at(spot)).await?;
        let Some(Hover { contents, .. }) = hover else { return Ok(String::new()) };
        // A hover repeats the definition, down to the value of a constant.
        let definitions = match self.definitions(spot).await {
            Err(Error::Unsupported(_) | Error::Refused { .. }) => Vec::new(),
            found => found?,
        };
        self.with_sources(move |sources| {
            match definitions.iter().find(|place| sources.is_withheld(place)) {
                Some(place) => format!(
                    "It is defined at {}, which this session may not read.",
                    sources.quote(place, 0)
                ),
                None => without_middle(hover_text(contents).trim(), MAX_HOVER_CHARS).into(),
            }
        })
        .await
    }

    async fn definitions(&self, spot: &Spot) -> Result<Vec<Location>, Error> {
        let found = self.request("definitionProvider", "textDocument/definition", self.at(spot));
        Ok(match found.await? {
            None => Vec::new(),
            Some(GotoDefinitionResponse::Scalar(location)) => vec![location],
            Some(GotoDefinitionResponse::Array(locations)) => locations,
            Some(GotoDefinitionResponse::Link(links)) => links
                .into_iter()
                .map(|link| Location::new(link.target_uri, link.target_selection_range))
                .collect(),
        })
    }

    async fn diagnostics(&mut self) -> Result<String, Error> {
        let (server, file) = (self.server, self.file);
        let deadline = server.connection.status().busy_since + self.limit;
        let (pushed, is_whole) = diagnostics::pushed(server, deadline).await?;
        let pulled = diagnostics::pull(server, &[file.into()], self.limit).await?;
        if pulled.is_empty() && server.connection.status().unreported.contains_key(file) {
            self.notes.push(UNREPORTED.into());
        } else if !is_whole {
            self.notes.push(STILL_BUSY.into());
        }
        let own: Vec<_> = pulled.into_iter().chain(pushed).filter(|(of, _)| of == file).collect();
        self.with_sources(|sources| {
            let found = diagnostics::findings(own, DiagnosticSeverity::INFORMATION, sources);
            list(&found, MAX_DIAGNOSTICS, ToString::to_string)
        })
        .await
    }

    async fn quote(&self, mut places: Vec<Location>, following: usize) -> Result<String, Error> {
        places.sort_by(|a, b| (&a.uri, a.range.start).cmp(&(&b.uri, b.range.start)));
        places.dedup();
        self.with_sources(move |sources| {
            list(&places, MAX_LOCATIONS, |place| sources.quote(place, following))
        })
        .await
    }

    async fn request<T: DeserializeOwned>(
        &self,
        capability: &str,
        method: &'static str,
        params: Value,
    ) -> Result<Option<T>, Error> {
        if !self.server.offers(capability) {
            return Err(Error::Unsupported(method));
        }
        self.server.request(method, &params, self.limit).await
    }

    fn at(&self, spot: &Spot) -> Value {
        let mut params = naming(self.file);
        params["position"] = json!(spot.position);
        params
    }

    async fn with_sources(
        &self,
        show: impl FnOnce(&mut Sources) -> String + Send + 'static,
    ) -> Result<String, Error> {
        let (cx, file) = (self.cx.clone(), self.file.to_owned());
        Ok(blocking(move || Ok(show(&mut Sources::new(Some(&file), &cx)))).await?)
    }
}

fn hover_text(contents: HoverContents) -> String {
    let marked = |part| match part {
        MarkedString::String(text) => text,
        MarkedString::LanguageString(code) => format!("```{}\n{}\n```", code.language, code.value),
    };
    match contents {
        HoverContents::Markup(markup) => markup.value,
        HoverContents::Scalar(part) => marked(part),
        HoverContents::Array(parts) => parts.into_iter().map(marked).collect::<Vec<_>>().join("\n"),
    }
}
