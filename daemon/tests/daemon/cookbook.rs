//! The manual's queries, the dashboard's and Grafana's own, over the demo's fleet.

use serde_json::{Value, json};

use crate::postgres::psql;
use crate::support::feed::{ago, rfc3339};
use crate::support::{http, repository, stdout};

type Rows = Vec<Value>;

pub fn finds_the_hot_node(url: &str, address: &str, fault: &str) {
    let ask = |sql: &str| -> Rows {
        let request = http().post(format!("http://{url}/api/v1/sql")).json(&json!({ "sql": sql }));
        let mut answer: Value = request.send().unwrap().json().unwrap();
        serde_json::from_value(answer["rows"].take()).unwrap_or_else(|_| panic!("{sql}: {answer}"))
    };
    let hot =
        ask("SELECT instance FROM tags WHERE tag = 'tikv_cpu_hot_node' AND ended_at IS NULL")[0]["instance"].clone();
    cookbook(&ask, &hot, &fault[..16].replace('T', " "));
    grafana(&|sql| stdout(&mut psql(address, "grafana", &[sql])), hot.as_str().unwrap());
}

fn cookbook(ask: &dyn Fn(&str) -> Rows, hot: &Value, deploy: &str) {
    let page = std::fs::read_to_string(repository().join("docs/sql.md")).unwrap().replace("2026-05-21 14:00", deploy);
    let number = |cell: &Value| cell.as_f64().unwrap();
    let is_hot = |row: &Value| row["instance"] == *hot && number(&row["ratio"]) > 2.0;
    let checks: [&dyn Fn(&Rows) -> bool; 10] = [
        // The other cluster is too young to have a last week.
        &|rows| rows.iter().any(is_hot) && rows.iter().all(|row| row["cluster"] == "shop"),
        &|rows| rows.iter().any(is_hot),
        &|rows| rows.len() == 1 && rows[0]["cluster"] == "shop",
        &|rows| rows.iter().any(|row| row["tag"] == "tikv_cpu_hot_node" && row["instances"] == *hot),
        &|rows| {
            let mut peers = rows.iter().filter(|row| row["baseline"] == "peer_nodes");
            rows.len() % 20 == 0
                && peers.any(|row| row["instance"] == *hot && number(&row["value"]) > number(&row["high"]))
        },
        &|rows| {
            (8..=9).contains(&rows.len())
                && rows.iter().all(|row| (1.0..=number(&row["peak"])).contains(&number(&row["mean"])))
        },
        &|rows| rows.len() == 7 && rows.is_sorted_by(|one, next| number(&one["p95"]) >= number(&next["p95"])),
        &|rows| rows.len() < 4 && rows.iter().any(|row| row["instance"] == *hot && number(&row["worst"]) > 2.0),
        &|rows| {
            rows.iter().any(|row| number(&row["most_keys"]) > 1e4 && row["statement"].to_string().contains("between ?"))
        },
        &|rows| rows.iter().any(|row| row["cluster"] == "billing" && row["gaps"] == "events: not_configured"),
    ];
    let queries: Vec<_> = page.split("```sql").skip(1).map(|rest| rest.split_once("```").unwrap().0).collect();
    assert_eq!(queries.len(), checks.len());
    let wrong = queries.into_iter().zip(checks).map(|(sql, check)| (sql, check, ask(sql)));
    let wrong = wrong.filter(|(_, check, rows)| rows.is_empty() || !check(rows));
    let wrong: Vec<_> = wrong.map(|(sql, _, rows)| format!("{sql}{:.1500}", Value::from(rows).to_string())).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn grafana(ask: &dyn Fn(&str) -> String, hot: &str) {
    let (from, to) = (ago(180) + 123, ago(-5));
    let expansions = [
        ("${cluster:sqlstring}", "'shop'".to_owned()),
        ("${signal:sqlstring}", "'tikv_cpu'".into()),
        ("${instance:sqlstring}", format!("'{hot}'")),
        ("$__timeGroupAlias(time, $__interval)", r#"floor(extract(epoch from time)/60)*60 AS "time""#.into()),
        ("$__timeFilter(time)", "time BETWEEN $__timeFrom() AND $__timeTo()".into()),
        ("$__timeFrom()", format!("'{}'", rfc3339(from))),
        ("$__timeTo()", format!("'{}'", rfc3339(to))),
        ("$__time(time)", r#"time AS "time""#.into()),
        ("$__timeEpoch(time)", r#"extract(epoch from time) as "time""#.into()),
        ("$__unixEpochFilter(time)", format!("time >= {} AND time <= {}", from / 1000 + 1, to / 1000)),
        ("$__unixEpochGroup(time, '5m')", "floor((time)/300)*300".into()),
    ];
    let ask = |sql: &str| ask(&expansions.iter().fold(sql.to_owned(), |sql, (name, text)| sql.replace(name, text)));

    let dashboard = std::fs::read_to_string(repository().join("deploy/grafana/dashboard.json")).unwrap();
    let dashboard: Value = serde_json::from_str(&dashboard).unwrap();
    let list = |path: &str| dashboard.pointer(path).unwrap().as_array().unwrap().iter();
    let variables =
        list("/templating/list").filter(|variable| variable["type"] == "query").map(|variable| &variable["query"]);
    let annotations = list("/annotations/list").map(|annotation| &annotation["target"]["rawSql"]);
    let panels = list("/panels").flat_map(|panel| panel["targets"].as_array().unwrap()).map(|target| &target["rawSql"]);
    let queries: Vec<_> = variables.chain(annotations).chain(panels).map(|sql| sql.as_str().unwrap()).collect();
    let class = "read_path_hotspot";
    let expected =
        ["shop", "tikv_cpu", hot, class, class, "not_configured", "tikv_cpu_hot_node", hot, "+00|0.", hot, "?"];
    assert_eq!(queries.len(), expected.len());
    for (sql, expected) in queries.into_iter().zip(expected) {
        assert!(ask(sql).contains(expected), "{sql}: {:.500}", ask(sql));
    }

    let epochs = "SELECT $__timeEpoch(time) FROM signals WHERE cluster = 'shop' AND signal = 'tikv_cpu'";
    let first = ask(&format!(
        "SELECT min($__unixEpochGroup(time, '5m'))::bigint FROM ({epochs}) e WHERE $__unixEpochFilter(time)"
    ));
    assert_eq!(first, format!("{}\n", (from / 60_000 + 1) / 5 * 300));

    // What its settings page and its query builder ask.
    assert_eq!(ask("SELECT current_setting('server_version_num')::int/100 as version"), "1500\n");
    assert_eq!(ask("SELECT extversion FROM pg_extension WHERE extname = 'timescaledb'"), "");
    assert_eq!(
        ask("SELECT schema_name FROM information_schema.schemata WHERE schema_name NOT IN ('pg_catalog')"),
        "public\n"
    );
    let path = "string_to_array(current_setting('search_path'),',')";
    let on_path = format!(
        r#"quote_ident(table_schema) IN (SELECT CASE WHEN trim(s[i]) = '"$user"' THEN user ELSE trim(s[i]) END
        FROM generate_series(array_lower({path},1), array_upper({path},1)) as i, {path} s)"#
    );
    let tables = ask(&format!(
        r#"SELECT CASE WHEN {on_path} THEN quote_ident(table_name) ELSE quote_ident(table_schema) || '.' || quote_ident(table_name) END AS "table"
        FROM information_schema.tables WHERE quote_ident(table_schema) NOT IN ('information_schema', 'pg_catalog')
        ORDER BY CASE WHEN {on_path} THEN 0 ELSE 1 END, 1"#
    ));
    assert!(tables.starts_with("baselines\nbaselines_now\nevents\n"), "{tables}");
    for table in ["signals", "public.signals"] {
        let columns = ask(&format!(
            r#"SELECT quote_ident(column_name) AS "column", data_type AS "type" FROM information_schema.columns
            WHERE CASE WHEN array_length(parse_ident('{table}'),1) = 2
            THEN quote_ident(table_schema) = (parse_ident('{table}'))[1] AND quote_ident(table_name) = (parse_ident('{table}'))[2]
            ELSE quote_ident(table_name) = '{table}' AND {on_path} END"#
        ));
        assert!(columns.lines().count() == 5 && columns.ends_with("value|double precision\n"), "{columns}");
    }
}
