//! The statements that clients run, and what each costs.

use std::fmt::{self, Display};

use super::MixturePart;
use crate::random::Random;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Statement {
    /// Normalised: `?` stands for a literal.
    pub sql: &'static str,
    pub table: &'static str,
}

impl Statement {
    pub fn digest(self) -> impl Display {
        self.hash(0)
    }

    /// 64 hexadecimal digits.
    fn hash(self, seed: u64) -> impl Display {
        let mut random = Random::new(seed, self.sql);
        let parts: [u64; 4] = std::array::from_fn(|_| random.bits());
        fmt::from_fn(move |formatter| parts.iter().try_for_each(|part| write!(formatter, "{part:016x}")))
    }
}

macro_rules! statements {
    ($($name:ident $table:literal $sql:literal;)+) => {
        $(pub(crate) const $name: Statement = Statement { sql: $sql, table: $table };)+
    };
}

statements! {
    CUSTOMER "customers" "select name, tier from customers where id = ?";
    ORDER_LINES "order_lines" "select sku, quantity from order_lines where order_id between ? and ?";
    RECENT_ORDERS "orders" "select * from orders where customer_id = ? order by created desc limit ?";
    NEW_ORDER "orders" "insert into orders (customer_id, total, status) values (?, ?, ?)";
    TAKE_STOCK "stock" "update stock set quantity = quantity - ? where sku = ?";
    OPEN_SHIPMENTS "shipments" "select * from shipments where depot_id = ? and status = ?";
    UNPAID_INVOICES "invoices" "select * from invoices where account_id = ? and due_day < ?";
    SETTLEMENT "ledger" "select account_id, sum(amount) from ledger where entry_id > ? group by account_id";
    ARCHIVE "ledger_archive" "insert into ledger_archive (account_id, day, amount) values (?, ?, ?)";
    FEED "activity" "select count(kind) from activity where id > ? and kind = ?";
    LEADERBOARD "scores" "select max(points) from scores where id between ? and ?";
    SETTINGS "settings" "select value from settings where id in (?, ?, ?, ?)";
    COUPONS "coupons" "select * from coupons where campaign_id = ? and redeemed = ?";
    REVENUE "order_lines" "select sku, sum(price) from order_lines where discount > ? group by sku";
    AUDIT "payments" "select method, count(id) from payments where amount > ? group by method";
    EXPORT "orders" "select customer_id, group_concat(note) from orders where total > ? group by customer_id";
    CLICKS "clicks" "insert into clicks (session_id, page, dwell) values (?, ?, ?)";
    UPSERT "balances" "insert into balances (account_id, amount) values (?, ?) on duplicate key update amount = amount + ?";
    TRANSFER "accounts" "update accounts set balance = balance - ? where id = ?";
}

/// The shape of a statement's plan.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Access {
    #[default]
    Point,
    BatchPoint,
    Range,
    /// An index range, then a seek into the table for each row.
    Lookup,
    FullScan,
    Insert,
    Update,
}

impl Access {
    pub fn writes(self) -> bool {
        matches!(self, Self::Insert | Self::Update)
    }

    pub fn sql_type(self) -> &'static str {
        match self {
            Self::Insert => "Insert",
            Self::Update => "Update",
            _ => "Select",
        }
    }
}

/// TiKV's CPU seconds for each row that a replica applies.
pub(crate) const APPLY_PER_ROW: f64 = 25e-6;
/// Coprocessor tasks that one statement has in flight.
const SCAN_CONCURRENCY: f64 = 15.0;

/// One statement, run over and over.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Flow {
    pub statement: Statement,
    pub access: Access,
    /// Executions per second that clients ask for.
    pub offered: f64,
    /// Whether it comes from the application's connection pool, which sends less when answers are slow.
    pub pooled: bool,
    /// Rows read or written by one execution.
    pub keys: f64,
    /// TiDB's CPU for one execution, in ordinary statements.
    pub sql_cost: f64,
    /// A store that leads more than its share of the rows, and the share of requests that this sends to it.
    pub focus: Option<(usize, f64)>,
    pub pseudo_statistics: bool,
    /// The share of executions that wait for a lock.
    pub blocked: f64,
    /// Executions per second that run.
    pub rate: f64,
    /// Its executions, without TiDB's own time: those that are unhindered, that touch the slowest store, that wait
    /// for a lock, and that wait for a timestamp.
    pub outcomes: [MixturePart; 4],
    pub slowest_store: usize,
}

impl Flow {
    pub fn new(statement: Statement, access: Access, offered: f64, keys: f64) -> Self {
        Self { statement, access, offered, keys, sql_cost: 1.0, ..Self::default() }
    }

    /// A flow that asks the read pools for `cores`.
    pub fn reading(statement: Statement, access: Access, keys: f64, cores: f64) -> Self {
        let flow = Self::new(statement, access, 0.0, keys);
        Self { offered: cores / flow.read_cpu(), ..flow }
    }

    pub fn focused(self, store: usize, share: f64) -> Self {
        Self { focus: Some((store, share)), ..self }
    }

    /// The application's mix at `rate` statements per second, and two reports that are sometimes slow.
    pub fn ordinary(rate: f64, reports: f64) -> [Self; 7] {
        [
            (CUSTOMER, Access::Point, 0.45 * rate, 1.0, 0.6),
            (ORDER_LINES, Access::Range, 0.17 * rate, 300.0, 1.2),
            (RECENT_ORDERS, Access::Lookup, 0.13 * rate, 20.0, 1.6),
            (NEW_ORDER, Access::Insert, 0.13 * rate, 2.0, 1.2),
            (TAKE_STOCK, Access::Update, 0.12 * rate, 1.0, 1.4),
            (OPEN_SHIPMENTS, Access::Lookup, reports, 1200.0, 12.0),
            (UNPAID_INVOICES, Access::Lookup, reports, 1000.0, 10.0),
        ]
        .map(|(statement, access, offered, keys, sql_cost)| Self {
            pooled: true,
            sql_cost,
            ..Self::new(statement, access, offered, keys)
        })
    }

    pub fn plan_digest(&self) -> impl Display {
        self.statement.hash(1 + self.access as u64)
    }

    /// Read requests to TiKV for one execution.
    pub fn tasks(&self) -> f64 {
        match self.access {
            Access::Insert => 0.0,
            Access::Range | Access::FullScan => (self.keys / 100_000.0).max(1.0),
            Access::Lookup => (self.keys / 2000.0).max(1.0),
            _ => 1.0,
        }
    }

    /// How many tasks an execution waits for, one after another.
    pub fn rounds(&self) -> f64 {
        let tasks = self.tasks();
        (tasks / SCAN_CONCURRENCY).max(tasks.min(1.0))
    }

    pub fn read_keys(&self) -> f64 {
        if self.access == Access::Insert { 0.0 } else { self.keys }
    }

    pub fn seeks(&self) -> f64 {
        match self.access {
            Access::Range | Access::FullScan => self.tasks(),
            _ => self.read_keys(),
        }
    }

    /// Read-pool seconds for one execution.
    pub fn read_cpu(&self) -> f64 {
        let per_task = match self.access {
            Access::Point | Access::BatchPoint | Access::Update => 70e-6,
            Access::Lookup => 280e-6,
            _ => 150e-6,
        };
        self.tasks() * per_task + self.seeks() * 25e-6 + self.read_keys() * 1e-6
    }

    /// The transaction scheduler's seconds for one execution of a write.
    pub fn scheduler_cpu(&self) -> f64 {
        130e-6 + self.keys * 10e-6
    }

    /// RocksDB blocks that one execution touches.
    pub fn blocks(&self) -> f64 {
        2.0 * self.seeks() + self.read_keys() / 200.0
    }

    /// The share of its requests that go to `store`, which has `usual` of the cluster's.
    pub fn share_of(&self, store: usize, usual: f64) -> f64 {
        match self.focus {
            Some((focus, share)) => usual * (1.0 - share) + if focus == store { share } else { 0.0 },
            None => usual,
        }
    }
}
