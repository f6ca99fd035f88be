//! The simulated warehouse of a grocer: its squads, jobs, tables and habits.

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Steady,
    /// Rows at the weekend, as a share of a weekday's.
    Weekend(f64),
    /// Rows on a month's last day, as a multiple of the usual.
    MonthEnd(f64),
    /// Growth in a day, as a share of the rows.
    Growing(f64),
    /// A data quality check, which reads its rows and writes none.
    Check,
    /// Reports how full the disk is.
    Housekeeping,
}

pub struct Job {
    pub name: &'static str,
    pub owner: &'static str,
    pub sources: &'static [&'static str],
    pub target: &'static str,
    /// Seconds into its batch.
    pub starts: f64,
    pub seconds: f64,
    pub rows: f64,
    pub shape: Shape,
    /// Whether it also reports its stages and tasks.
    pub staged: bool,
}

impl Job {
    const fn new(
        name: &'static str,
        owner: &'static str,
        sources: &'static [&'static str],
        target: &'static str,
    ) -> Job {
        Job { name, owner, sources, target, starts: 0.0, seconds: 0.0, rows: 0.0, shape: Shape::Steady, staged: false }
    }

    const fn minutes(self, starts: f64, lasts: f64) -> Job {
        self.seconds(60.0 * starts, 60.0 * lasts)
    }

    const fn seconds(self, starts: f64, seconds: f64) -> Job {
        Job { starts, seconds, ..self }
    }

    const fn rows(self, rows: f64, shape: Shape) -> Job {
        Job { rows, shape, ..self }
    }

    const fn staged(self) -> Job {
        Job { staged: true, ..self }
    }
}

const SALES: &str = "Sales Squad";
const SUPPLY: &str = "Supply Chain Squad";
const CUSTOMER: &str = "Customer Squad";
const FINANCE: &str = "Finance Squad";
const PLATFORM: &str = "Platform Squad";

/// One batch a night, for the day before.
pub const NIGHTLY: &[Job] = &[
    Job::new("product_master", SUPPLY, &["s3://landing/products"], "DIM_PRODUCT")
        .minutes(0.0, 9.0)
        .rows(184_000.0, Shape::Growing(0.0006)),
    Job::new("supplier_feed", SUPPLY, &["sftp://suppliers/deliveries"], "STG_DELIVERIES")
        .minutes(5.0, 14.0)
        .rows(96_000.0, Shape::Weekend(0.15)),
    Job::new("pos_transactions", SALES, &["s3://landing/tills"], "STG_TILL_LINES")
        .minutes(10.0, 42.0)
        .rows(21_400_000.0, Shape::Weekend(1.35))
        .staged(),
    Job::new("customer_master", CUSTOMER, &["CRM.CUSTOMERS"], "DIM_CUSTOMER")
        .minutes(15.0, 18.0)
        .rows(8_200_000.0, Shape::Growing(0.001)),
    Job::new("daily_sales", SALES, &["STG_TILL_LINES", "DIM_PRODUCT", "DIM_CUSTOMER"], "FACT_DAILY_SALES")
        .minutes(60.0, 55.0)
        .rows(5_300_000.0, Shape::Weekend(1.3))
        .staged(),
    Job::new("purchase_costs", FINANCE, &["STG_DELIVERIES", "DIM_PRODUCT"], "FACT_COSTS")
        .minutes(65.0, 22.0)
        .rows(88_000.0, Shape::Weekend(0.15)),
    Job::new("daily_sales_check", SALES, &[], "FACT_DAILY_SALES").minutes(122.0, 4.0).rows(50_000.0, Shape::Check),
    Job::new("general_ledger", FINANCE, &["FACT_DAILY_SALES", "FACT_COSTS"], "FACT_LEDGER")
        .minutes(130.0, 31.0)
        .rows(640_000.0, Shape::MonthEnd(3.0))
        .staged(),
    Job::new("customer_segments", CUSTOMER, &["FACT_DAILY_SALES", "DIM_CUSTOMER"], "MART_SEGMENTS")
        .minutes(135.0, 26.0)
        .rows(1_900_000.0, Shape::Steady),
    Job::new("ledger_balances_check", FINANCE, &[], "FACT_LEDGER").minutes(215.0, 3.0).rows(12_000.0, Shape::Check),
    Job::new("housekeeping", PLATFORM, &[], "OPS_STORAGE").minutes(230.0, 12.0).rows(0.0, Shape::Housekeeping),
];

/// Small batches through the day. They take seconds, so that a visitor can watch them.
pub const INTRADAY: &[Job] = &[
    Job::new("online_orders", SALES, &["kafka://orders"], "STG_ORDERS").seconds(0.0, 6.0).rows(12_400.0, Shape::Steady),
    Job::new("online_stock", SUPPLY, &["WMS.STOCK_MOVES", "DIM_PRODUCT"], "FACT_STOCK")
        .seconds(2.0, 7.0)
        .rows(54_000.0, Shape::Steady),
    Job::new("online_sales", SALES, &["STG_ORDERS", "DIM_PRODUCT", "DIM_CUSTOMER"], "FACT_ONLINE_SALES")
        .seconds(7.0, 6.0)
        .rows(31_000.0, Shape::Steady),
    Job::new("online_loyalty", CUSTOMER, &["STG_ORDERS", "DIM_CUSTOMER"], "FACT_POINTS")
        .seconds(8.0, 8.0)
        .rows(9_800.0, Shape::Steady),
    Job::new("online_slots", SUPPLY, &["STG_ORDERS", "FACT_STOCK"], "MART_DELIVERY_SLOTS")
        .seconds(24.0, 7.0)
        .rows(4_100.0, Shape::Steady),
    Job::new("online_clicks", CUSTOMER, &["s3://landing/clicks"], "FACT_CLICKS")
        .seconds(23.0, 6.0)
        .rows(870_000.0, Shape::Steady),
    Job::new("online_sales_check", SALES, &[], "FACT_ONLINE_SALES").seconds(14.0, 5.0).rows(5_000.0, Shape::Check),
    Job::new("online_stock_check", SUPPLY, &[], "FACT_STOCK").seconds(17.0, 5.0).rows(5_000.0, Shape::Check),
];

/// What goes wrong with a run.
#[derive(Clone, Copy, PartialEq)]
pub enum Trouble {
    /// It takes this many times as long.
    Slow(f64),
    /// It writes this many times the rows.
    Rows(f64),
    Rejects,
    /// The first attempt fails, and the second completes.
    Retried,
    CheckFails,
    /// It runs on until the scheduler kills it.
    Hangs,
}

/// What went wrong with a nightly job, so many days before the demo was first started.
pub fn past_trouble(job: &str, days_ago: i32) -> Option<Trouble> {
    match (job, days_ago) {
        ("supplier_feed", 62 | 5) => Some(Trouble::Retried),
        ("pos_transactions", 41) => Some(Trouble::Rows(2.0)),
        ("customer_segments", ..=30) => Some(Trouble::Rows(1.6)),
        ("product_master", 23) => Some(Trouble::Rejects),
        ("general_ledger", 12) => Some(Trouble::Slow(2.4)),
        ("daily_sales_check", 8) => Some(Trouble::CheckFails),
        _ => None,
    }
}

/// Its `[[job]]` and `[[refresh]]` blocks. `{bi}` stands for the address of the BI server.
pub const CONFIG: &str = include_str!("warehouse.toml");
