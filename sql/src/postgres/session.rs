//! One client's queries, in the simple protocol and with prepared statements.

use std::collections::HashMap;
use std::time::Duration;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::execution::memory_pool::MemoryReservation;
use datafusion_postgres::pgwire::messages::data::{NoData, ParameterDescription};
use datafusion_postgres::pgwire::messages::extendedquery::{
    Bind, BindComplete, CloseComplete, Parse, ParseComplete, PortalSuspended, TARGET_TYPE_BYTE_STATEMENT,
};
use datafusion_postgres::pgwire::messages::response::{
    CommandComplete, EmptyQueryResponse, ReadyForQuery, TransactionStatus,
};
use datafusion_postgres::pgwire::messages::{PgWireBackendMessage as Backend, PgWireFrontendMessage as Frontend};

use super::commands::{Command, Settings};
use super::error::PgError;
use super::login::Login;
use super::values::{self, Rows};
use super::wire::Wire;
use crate::{Error, Parameter, Sql, Statement};

/// For all of a connection's prepared statements.
const PREPARED_BYTES: usize = 8 << 20;
const MOST_PORTALS: usize = 16;
/// Without these, a client that has vanished would keep its place, or the memory of an answer that it never fetched.
const IDLE_WITHIN: Duration = Duration::from_secs(8 * 3600);
const FETCH_WITHIN: Duration = Duration::from_secs(60);

struct Prepared {
    command: Command,
    /// Each parameter's type. One that the client left open is settled when it is first needed.
    types: Vec<u32>,
    /// What the client was told. It decodes the rows by this.
    columns: Option<SchemaRef>,
    bytes: usize,
}

struct Portal {
    command: Command,
    values: Vec<Parameter>,
    formats: Vec<i16>,
    columns: Option<SchemaRef>,
    answer: Option<(Rows, MemoryReservation)>,
}

pub struct Session<'a> {
    sql: &'a Sql,
    wire: Wire,
    login: Login,
    settings: Settings,
    is_in_transaction: bool,
    statements: HashMap<String, Prepared>,
    portals: HashMap<String, Portal>,
}

impl<'a> Session<'a> {
    pub fn new(sql: &'a Sql, wire: Wire, login: Login) -> Self {
        let (settings, statements, portals) = (Settings::new(&login.parameters), HashMap::new(), HashMap::new());
        Self { sql, wire, login, settings, is_in_transaction: false, statements, portals }
    }

    pub async fn run(mut self) {
        if let Err(error) = self.serve().await {
            self.wire.end(&error).await;
        }
    }

    async fn serve(&mut self) -> Result<(), PgError> {
        self.ready().await?;
        // After an error in the extended protocol, messages count for nothing until the next `Sync`.
        let mut is_skipping = false;
        loop {
            let holds_rows = self.portals.values().any(|portal| portal.answer.is_some());
            let patience = if holds_rows { FETCH_WITHIN } else { IDLE_WITHIN };
            let message = self.login.idle(tokio::time::timeout(patience, self.wire.receive())).await?;
            let message =
                message.map_err(|_| PgError::fatal("57P05", "the connection was idle too long: connect again"))??;
            let ends_exchange = matches!(message, Frontend::Query(_) | Frontend::Sync(_));
            match message {
                Frontend::Terminate(_) => return Ok(()),
                Frontend::Sync(_) => is_skipping = false,
                _ if is_skipping => continue,
                message => match self.handle(message).await {
                    Ok(()) => {}
                    Err(error) if error.is_fatal => return Err(error),
                    Err(error) => {
                        self.wire.queue(error.message())?;
                        self.wire.flush().await?;
                        is_skipping = !ends_exchange;
                    }
                },
            }
            if ends_exchange {
                self.ready().await?;
            } else if self.wire.has_much_queued() {
                self.wire.flush().await?;
            }
        }
    }

    async fn ready(&mut self) -> Result<(), PgError> {
        if !self.is_in_transaction {
            self.portals.clear();
        }
        let status = if self.is_in_transaction { TransactionStatus::Transaction } else { TransactionStatus::Idle };
        self.wire.queue(Backend::ReadyForQuery(ReadyForQuery::new(status)))?;
        self.wire.flush().await
    }

    async fn handle(&mut self, message: Frontend) -> Result<(), PgError> {
        match message {
            Frontend::Query(query) => self.simple(&query.query).await,
            Frontend::Parse(parse) => self.prepare(parse),
            Frontend::Bind(bind) => self.bind(bind).await,
            Frontend::Describe(describe) if describe.target_type == TARGET_TYPE_BYTE_STATEMENT => {
                self.describe_statement(&describe.name.unwrap_or_default()).await
            }
            Frontend::Describe(describe) => {
                let (name, mut portal) = self.take_portal(describe.name)?;
                let description = self.fetch(&mut portal).await?.map(|rows| rows.description());
                self.portals.insert(name, portal);
                self.wire.queue(description.unwrap_or(Backend::NoData(NoData::new())))
            }
            Frontend::Execute(execute) => {
                let (name, mut portal) = self.take_portal(execute.name)?;
                let most = usize::try_from(execute.max_rows).ok().filter(|&most| most > 0).unwrap_or(usize::MAX);
                if !self.execute(&mut portal, most).await? {
                    self.portals.insert(name, portal);
                }
                Ok(())
            }
            Frontend::Close(close) => {
                let name = close.name.unwrap_or_default();
                if close.target_type == TARGET_TYPE_BYTE_STATEMENT {
                    self.statements.remove(&name);
                } else {
                    self.portals.remove(&name);
                }
                self.wire.queue(Backend::CloseComplete(CloseComplete::new()))
            }
            Frontend::Flush(_) => self.wire.flush().await,
            _ => Err(PgError::violation("a message is out of place")),
        }
    }

    async fn simple(&mut self, text: &str) -> Result<(), PgError> {
        let mut commands: Vec<_> = Statement::split(text)?.into_iter().map(Command::new).collect();
        if commands.is_empty() {
            commands.push(Command::Empty);
        }
        for command in commands {
            let mut portal = Portal { command, values: Vec::new(), formats: Vec::new(), columns: None, answer: None };
            if let Some(rows) = self.fetch(&mut portal).await? {
                self.wire.queue(rows.description())?;
            }
            self.execute(&mut portal, usize::MAX).await?;
            if self.wire.has_much_queued() {
                self.wire.flush().await?;
            }
        }
        Ok(())
    }

    fn prepare(&mut self, parse: Parse) -> Result<(), PgError> {
        let (name, mut types, mut statements) =
            (parse.name.unwrap_or_default(), parse.type_oids, Statement::split(&parse.query)?);
        if statements.len() > 1 {
            return Err(Error::NotSingle.into());
        }
        let statement = statements.pop();
        types.resize(types.len().max(statement.as_ref().map_or(0, Statement::parameters)), 0);
        let bytes = 1024 + name.len() + size_of_val(&types[..]) + statement.as_ref().map_or(0, Statement::bytes);
        self.statements.remove(&name);
        if self.statements.values().map(|prepared| prepared.bytes).sum::<usize>() + bytes > PREPARED_BYTES {
            return Err(PgError::new("54000", "this connection has too many prepared statements: DEALLOCATE some"));
        }
        let command = statement.map_or(Command::Empty, Command::new);
        self.statements.insert(name, Prepared { command, types, columns: None, bytes });
        self.wire.queue(Backend::ParseComplete(ParseComplete::new()))
    }

    /// The statement, once every parameter has a type.
    async fn with_types(&mut self, name: &str) -> Result<&mut Prepared, PgError> {
        let unknown = || PgError::new("26000", format!("prepared statement {name:?} does not exist"));
        let prepared = self.statements.get(name).ok_or_else(unknown)?;
        let mut types = prepared.types.clone();
        if let Command::Query(statement) = &prepared.command {
            let declared = types.iter().map(|&oid| Some(values::shape_of(oid)?.0)).collect();
            let shapes = self.wait(self.sql.shapes(statement.clone(), declared)).await?;
            for (oid, shape) in types.iter_mut().zip(shapes).filter(|(oid, _)| values::shape_of(**oid).is_none()) {
                *oid = values::oid_of(shape);
            }
        }
        let prepared = self.statements.get_mut(name).ok_or_else(unknown)?;
        prepared.types = types;
        Ok(prepared)
    }

    async fn describe_statement(&mut self, name: &str) -> Result<(), PgError> {
        let prepared = self.with_types(name).await?;
        let (types, command) = (prepared.types.clone(), prepared.command.clone());
        let mut description = Backend::NoData(NoData::new());
        if let Some(statement) = self.query_of(&command)? {
            let shapes = types.iter().filter_map(|&oid| Some(values::shape_of(oid)?.0)).collect();
            let columns = self.wait(self.sql.columns(statement, shapes)).await?;
            description = Rows::new(&columns, &[])?.description();
            self.with_types(name).await?.columns = Some(columns);
        }
        self.wire.queue(Backend::ParameterDescription(ParameterDescription::new(types)))?;
        self.wire.queue(description)
    }

    async fn bind(&mut self, bind: Bind) -> Result<(), PgError> {
        let name = bind.portal_name.unwrap_or_default();
        self.portals.remove(&name);
        if self.portals.len() >= MOST_PORTALS {
            return Err(PgError::new("54000", "this connection has too many open portals: close some"));
        }
        let prepared = self.with_types(&bind.statement_name.unwrap_or_default()).await?;
        let (given, needed, formats) = (bind.parameters.len(), prepared.types.len(), &bind.parameter_format_codes);
        if given != needed {
            let mismatch = format!("the statement has {needed} parameters, and {given} were bound");
            return Err(PgError::new("08P01", mismatch));
        }
        let value = |(position, (&oid, bytes)): (usize, (&u32, &Option<bytes::Bytes>))| {
            let is_binary = formats.get(position).or(formats.first()) == Some(&1);
            let advice = "send text, a number, a truth value, a time, an interval, or a flat list of those";
            let unreadable = || PgError::new("22P02", format!("cannot read parameter ${}: {advice}", position + 1));
            values::parameter(oid, bytes.as_deref(), is_binary).ok_or_else(unreadable)
        };
        let values = prepared.types.iter().zip(&bind.parameters).enumerate().map(value).collect::<Result<_, _>>()?;
        let (command, columns) = (prepared.command.clone(), prepared.columns.clone());
        self.portals
            .insert(name, Portal { command, values, formats: bind.result_column_format_codes, columns, answer: None });
        self.wire.queue(Backend::BindComplete(BindComplete::new()))
    }

    fn take_portal(&mut self, name: Option<String>) -> Result<(String, Portal), PgError> {
        let name = name.unwrap_or_default();
        self.portals.remove_entry(&name).ok_or_else(|| PgError::new("34000", format!("portal {name:?} does not exist")))
    }

    fn query_of(&self, command: &Command) -> Result<Option<Statement>, PgError> {
        Ok(match command {
            Command::Query(statement) => Some(statement.clone()),
            Command::Show(name) => Some(self.settings.show(name)?),
            _ => None,
        })
    }

    /// Runs the portal's query, if it has one that has not run. Describing a portal does so too, which saves a plan.
    async fn fetch<'p>(&mut self, portal: &'p mut Portal) -> Result<Option<&'p mut Rows>, PgError> {
        if portal.answer.is_none()
            && let Some(statement) = self.query_of(&portal.command)?
        {
            let (promised, formats) = (portal.columns.clone(), portal.formats.clone());
            let begin = move |columns: &SchemaRef| Rows::new(promised.as_ref().unwrap_or(columns), &formats);
            let user = self.login.user.clone();
            portal.answer = Some(self.wait(self.sql.answer(statement, portal.values.clone(), &*user, begin)).await?);
        }
        Ok(portal.answer.as_mut().map(|(rows, _)| rows))
    }

    /// Says whether the portal has come to its end.
    async fn execute(&mut self, portal: &mut Portal, most: usize) -> Result<bool, PgError> {
        let complete = |tag: String| Backend::CommandComplete(CommandComplete::new(tag));
        if let Some(rows) = self.fetch(portal).await? {
            let (messages, count) = rows.take(most);
            self.wire.queue_encoded(messages).await?;
            let suspended = Backend::PortalSuspended(PortalSuspended::new());
            self.wire.queue(if rows.is_spent() { complete(format!("SELECT {count}")) } else { suspended })?;
            return Ok(rows.is_spent());
        }
        let tag = match &portal.command {
            Command::Done(tag, is_open) => {
                self.is_in_transaction = is_open.unwrap_or(self.is_in_transaction);
                tag
            }
            Command::Set(name, value) => self.settings.set(name, value.as_deref()).map(|()| "SET")?,
            Command::Deallocate(name) => {
                self.statements
                    .retain(|prepared, _| name.as_ref().is_some_and(|name| !name.eq_ignore_ascii_case(prepared)));
                if name.is_some() { "DEALLOCATE" } else { "DEALLOCATE ALL" }
            }
            Command::ResetAll => {
                self.settings = Settings::new(&self.login.parameters);
                "RESET"
            }
            Command::DiscardAll => {
                self.settings = Settings::new(&self.login.parameters);
                self.statements.clear();
                "DISCARD ALL"
            }
            _ => return self.wire.queue(Backend::EmptyQueryResponse(EmptyQueryResponse::new())).map(|()| true),
        };
        self.wire.queue(complete(tag.into())).map(|()| true)
    }

    /// Drops `work`, which stops it, if the client cancels it, leaves, or has set a shorter timeout.
    async fn wait<T>(&mut self, work: impl Future<Output = Result<T, Error>>) -> Result<T, PgError> {
        let cancelled = |cause| PgError::new("57014", format!("canceling statement due to {cause}"));
        tokio::select! {
            biased;
            outcome = tokio::time::timeout(self.settings.timeout.unwrap_or(Duration::MAX), work) => {
                Ok(outcome.map_err(|_| cancelled("statement timeout"))??)
            }
            () = self.login.handle.cancel.notified() => Err(cancelled("user request")),
            left = self.wire.closed() => Err(left),
        }
    }
}
