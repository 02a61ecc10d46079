use ratatui::Terminal;
use ratatui::backend::TestBackend;

use super::*;
use crate::top::report::{Core, Group, Report};

/// After `seconds`, of 64 cores of which the last is the busiest.
fn report(seconds: u64) -> Report {
    let core = |index: u64| Core {
        busy_us: seconds * index * 10_000,
        commands: seconds * index,
        clients: 1,
        ring_depth: 0,
    };
    let group = |index: u64| Group {
        stream: "注文".repeat(100),
        name: format!("workers-{}-{index}", "x".repeat(100)),
        lag: seconds * 1000,
        pending: 7,
        oldest_pending_ms: 61_000,
        consumers: 2,
        retries: 41,
        dead: 5,
    };
    Report {
        version: String::new(),
        uptime_us: seconds * 1_000_000,
        used_memory_bytes: 0,
        is_disk_full: false,
        stream_count: 0,
        group_count: 50,
        dropped_subscribers: 0,
        skipped_messages: 0,
        gaps: 0,
        waiting: 0,
        cores: (0..64).map(core).collect(),
        streams: Vec::new(),
        channels: Vec::new(),
        groups: (0..50).map(group).collect(),
        consumers: Vec::new(),
        subscribers: Vec::new(),
        queues: Vec::new(),
        feeds: Vec::new(),
        roster: None,
    }
}

fn shown(width: u16, height: u16, zoom: Option<usize>) -> String {
    let mut trends = Trends::new(report(0));
    (1..=6).for_each(|seconds| trends.add(report(seconds)));
    let view = View {
        address: "host:6379".to_owned(),
        trends,
        zoom,
        trouble: None,
    };
    let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
    terminal.draw(|frame| draw(frame, &view)).unwrap();
    terminal.backend().to_string()
}

#[test]
fn all_tables_fit_80_by_24_with_the_busiest_cores_and_both_ends_of_long_names() {
    let screen = shown(80, 24, None);
    let titles = "Cores|Streams|Channels|Groups by lag|Idle consumers|Slow subscribers|Queues|Stream subscribers";
    let rest = "2016 cmd/s|63%|work…|x-0 |retries|6000|1m01s|▂▃▄▅▆▇|q quit";
    for text in titles.split('|').chain(rest.split('|')) {
        assert!(screen.contains(text), "no {text} in\n{screen}");
    }
}

#[test]
fn one_table_can_fill_the_screen() {
    let screen = shown(80, 24, Some(3));
    assert_eq!(screen.matches("1m01s").count(), 20, "{screen}");
    assert!(!screen.contains("Cores"));
}

#[test]
fn any_size_can_be_drawn() {
    for (width, height) in [(1, 0), (1, 1), (3, 30), (20, 5), (200, 2), (250, 90)] {
        let screen = shown(width, height, None);
        assert_eq!(screen.lines().count(), usize::from(height));
    }
}
