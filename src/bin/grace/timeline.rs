//! A report as a picture for the terminal. Colour repeats what the words and shapes say.

use crate::ending::Ending;
use crate::words::{columns, count, cut, span_ms};
use anstyle::{AnsiColor, Style};
use grace::internal::{printable, signal_name};
use grace::report::{Outcome, Report, Step};
use std::io::{self, Write};
use textwrap::core::display_width;

pub const EXIT_PHASE: i32 = 699;
/// Each row of the time table, with the first phase in it.
const ROWS: [(&str, i32); 8] = [
    ("ANNOUNCE", i32::MIN),
    ("STOP", 200),
    ("WORK", 299),
    ("DRAIN", 300),
    ("FLUSH", 400),
    ("CLOSE", 500),
    ("LOGS", 600),
    ("EXIT", EXIT_PHASE),
];
/// A report with more steps shows only the failed and the slowest of each row.
const FULL_UP_TO: usize = 40;
const SLOWEST: usize = 4;
const MOST_FAILURES: usize = 8;
const MOST_DETAIL_LINES: usize = 12;
/// A stop that used less of its deadline would be a sliver, so the axis ends with the stop.
const TO_SCALE_FROM: f64 = 0.5;
const TIME_COLUMNS: usize = 9;
const OUTCOME_COLUMNS: usize = 9;

const PLAIN: Style = Style::new();
const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const GOOD: Style = AnsiColor::Green.on_default();
const LATE: Style = AnsiColor::Yellow.on_default();
const BAD: Style = AnsiColor::Red.on_default();

pub fn print(report: &Report, all: bool) {
    let text = Timeline::new(report, columns(io::stdout()).clamp(50, 140), all).draw();
    let _ = anstream::stdout().write_all(text.as_bytes());
}

/// What went wrong, in a few words each.
pub fn troubles(report: &Report) -> Vec<String> {
    let outcomes = [Outcome::Failed, Outcome::TimedOut, Outcome::Skipped].into_iter();
    let tally = outcomes.map(|o| (o, report.steps.iter().filter(|step| step.outcome == o).count()));
    let steps =
        tally.filter(|(_, n)| *n > 0).map(|(o, n)| format!("{} {}", count(n, "step"), look(o).0));
    let work = report.unfinished_work as usize;
    steps.chain((work > 0).then(|| format!("{} of work unfinished", count(work, "unit")))).collect()
}

/// The word, the colour and the bar's texture.
fn look(outcome: Outcome) -> (&'static str, Style, char) {
    match outcome {
        Outcome::Ok => ("ok", GOOD, '█'),
        Outcome::Failed => ("failed", BAD, '▓'),
        Outcome::TimedOut => ("timed out", LATE, '▒'),
        Outcome::Skipped => ("skipped", BAD, '·'),
    }
}

fn paint(style: Style, text: impl std::fmt::Display) -> String {
    format!("{style}{text}{style:#}")
}

fn row_of(step: &Step) -> usize {
    ROWS.iter().rposition(|(_, first)| step.phase >= *first).unwrap_or(0)
}

type Cells = Vec<(char, Style)>;

struct Timeline<'a> {
    report: &'a Report,
    all: bool,
    width: usize,
    name_columns: usize,
    bar_columns: usize,
    /// The time at the right edge.
    axis_ms: f64,
    lines: Vec<String>,
}

impl<'a> Timeline<'a> {
    fn new(report: &'a Report, width: usize, all: bool) -> Self {
        let longest = report.steps.iter().map(|step| display_width(&printable(&step.name))).max();
        let name_columns = (longest.unwrap_or(0) + 2).clamp(14, width * 3 / 10);
        let ends = report.steps.iter().map(|step| step.start_ms + step.duration_ms);
        let end = ends.fold(report.duration_ms, f64::max).max(0.001);
        let deadline =
            report.deadline_ms.map(|ms| ms as f64).filter(|ms| end >= ms * TO_SCALE_FROM);
        Self {
            report,
            all,
            width,
            name_columns,
            bar_columns: width - name_columns - TIME_COLUMNS - OUTCOME_COLUMNS - 3,
            axis_ms: deadline.map_or(end, |deadline| deadline.max(end)),
            lines: Vec::new(),
        }
    }

    fn draw(mut self) -> String {
        self.heading();
        self.axis();
        if self.report.delay_ms > 0 {
            let delay = (self.report.delay_ms as f64).min(self.report.duration_ms);
            self.line(("delay", PLAIN), Some(delay), self.bar(0.0, delay, '░', DIM, None), "");
        }
        let mut steps: Vec<_> = self.report.steps.iter().collect();
        steps.sort_by_key(|step| row_of(step));
        for row in steps.chunk_by(|a, b| row_of(a) == row_of(b)) {
            self.row(row);
        }
        self.footing();
        self.lines.join("\n") + "\n"
    }

    fn heading(&mut self) {
        let Report { cause, pid, status, sender_pid, duration_ms, deadline_ms, .. } = self.report;
        let sender = sender_pid.map(|pid| format!(" from pid {pid}")).unwrap_or_default();
        let took = span_ms(*duration_ms);
        self.prose(
            0,
            BOLD,
            &format!("{}{sender} stopped pid {pid} in {took}", cut(&printable(cause), 40)),
        );
        let troubles = troubles(self.report);
        let clean = troubles.is_empty() && Ending::Code(*status).is_clean();
        let signal =
            (129..=192).contains(status).then(|| format!(" ({})", signal_name(status - 128)));
        let mut verdict = format!("Status {status}{}", signal.unwrap_or_default());
        if clean || !troubles.is_empty() {
            verdict += &format!(": {}", if clean { "clean".into() } else { troubles.join(", ") });
        }
        self.prose(0, if clean { GOOD } else { BAD }, &verdict);
        let budget = match deadline_ms.map(|ms| ms as f64) {
            None => "No deadline was running".into(),
            Some(ms) if *duration_ms >= ms => format!("The deadline of {} passed", span_ms(ms)),
            Some(ms) => {
                let used = (100.0 * duration_ms / ms).floor();
                let used = if used < 1.0 { "Under 1".into() } else { used.to_string() };
                format!("{used}% of the {} deadline used", span_ms(ms))
            }
        };
        self.prose(0, PLAIN, &budget);
        self.lines.push(String::new());
    }

    fn axis(&mut self) {
        let mut labels = vec![(' ', DIM); self.bar_columns];
        let mut rule = vec![('─', DIM); self.bar_columns];
        // Ticks at round times, as close as their labels allow.
        let label_columns = if self.axis_ms < 1.0 { 9.0 } else { 7.0 };
        let closest = self.axis_ms * label_columns / self.bar_columns as f64;
        let decade = 10f64.powf(closest.log10().floor());
        let gap = [1.0, 2.0, 5.0].into_iter().map(|n| n * decade).find(|gap| *gap >= closest);
        for tick in (0..self.bar_columns).map(|n| n as f64 * gap.unwrap_or(10.0 * decade)) {
            let Some(cell) = self.cell(tick) else { break };
            let label = if tick == 0.0 { "0".into() } else { span_ms(tick) };
            rule[cell].0 = '┬';
            labels.resize(labels.len().max(cell + label.len()), (' ', DIM));
            label.chars().zip(&mut labels[cell..]).for_each(|(c, place)| place.0 = c);
        }
        self.line(("", PLAIN), None, labels, "");
        let deadline = self.deadline_cell().inspect(|&cell| rule[cell] = ('┃', BAD));
        self.line(
            ("", PLAIN),
            None,
            rule,
            &deadline.map(|_| paint(BAD, "deadline")).unwrap_or_default(),
        );
    }

    fn row(&mut self, steps: &[&Step]) {
        let name = ROWS[row_of(steps[0])].0;
        let cutoff =
            self.report.rows.iter().find(|row| row.name == name).and_then(|row| row.cutoff_ms);
        let mut cells = self.marks(cutoff);
        if let Some(cutoff) = cutoff {
            // Beside its mark; or at the edge, pointing to where the mark would be.
            let (label, end) = match self.cell(cutoff) {
                Some(cell) => (format!("cut-off {} ", span_ms(cutoff)), cell),
                None => (format!("cut-off {} →", span_ms(cutoff)), self.bar_columns),
            };
            let start = end.checked_sub(label.chars().count()).unwrap_or(end + 2).min(cells.len());
            label.chars().zip(&mut cells[start..]).for_each(|(c, place)| *place = (c, DIM));
        }
        self.line((name, BOLD), None, cells, "");

        let (shown, folded) = self.choose(steps);
        for step in shown {
            let (word, style, texture) = look(step.outcome);
            let cells = self.bar(step.start_ms, step.duration_ms, texture, style, cutoff);
            let name = format!("  {}", printable(&step.name));
            self.line((&name, PLAIN), Some(step.duration_ms), cells, &paint(style, word));
            step.error.iter().for_each(|error| self.detail(4, style, error));
            step.stack.iter().for_each(|stack| self.detail(6, DIM, stack));
        }
        for outcome in [Outcome::Failed, Outcome::TimedOut, Outcome::Skipped, Outcome::Ok] {
            let alike: Vec<_> = folded.iter().filter(|step| step.outcome == outcome).collect();
            let Some(start) = alike.iter().map(|step| step.start_ms).reduce(f64::min) else {
                continue;
            };
            let end =
                alike.iter().map(|step| step.start_ms + step.duration_ms).fold(start, f64::max);
            let (word, style, _) = look(outcome);
            let cells = self.bar(start, end - start, '░', style, cutoff);
            let total = alike.iter().map(|step| step.duration_ms).sum();
            self.line(
                (&format!("  {} more", alike.len()), DIM),
                Some(total),
                cells,
                &paint(style, word),
            );
        }
    }

    /// The steps that get a line each, in their order, and the rest.
    fn choose<'s>(&self, steps: &[&'s Step]) -> (Vec<&'s Step>, Vec<&'s Step>) {
        if self.all || self.report.steps.len() <= FULL_UP_TO || steps.len() <= SLOWEST + 1 {
            return (steps.to_vec(), Vec::new());
        }
        let mut slowest_first: Vec<_> = (0..steps.len()).collect();
        slowest_first.sort_by(|&a, &b| steps[b].duration_ms.total_cmp(&steps[a].duration_ms));
        let (good, bad): (Vec<_>, Vec<_>) =
            slowest_first.into_iter().partition(|&index| steps[index].outcome == Outcome::Ok);
        let chosen: Vec<_> =
            good.iter().take(SLOWEST).chain(bad.iter().take(MOST_FAILURES)).collect();
        let pick = |wanted| {
            (0..steps.len()).filter(|i| chosen.contains(&i) == wanted).map(|i| steps[i]).collect()
        };
        (pick(true), pick(false))
    }

    fn footing(&mut self) {
        let mut notes = Vec::new();
        if self.report.steps.is_empty() {
            notes.push("There were no steps to run.".into());
        }
        if !self.all && self.report.steps.len() > FULL_UP_TO {
            notes.push(format!(
                "grace report --all draws each of the {} steps.",
                self.report.steps.len()
            ));
        }
        if self.report.omitted_steps > 0 {
            let omitted = count(self.report.omitted_steps as usize, "more step");
            notes.push(format!("The report had no room for {omitted}."));
        }
        if !notes.is_empty() {
            self.lines.push(String::new());
            self.prose(0, DIM, &notes.join(" "));
        }
    }

    /// The column of a time, if it is on the axis.
    fn cell(&self, ms: f64) -> Option<usize> {
        let cell = (ms / self.axis_ms * self.bar_columns as f64) as usize;
        (ms <= self.axis_ms).then(|| cell.min(self.bar_columns - 1))
    }

    fn deadline_cell(&self) -> Option<usize> {
        self.cell(self.report.deadline_ms? as f64)
    }

    fn marks(&self, cutoff: Option<f64>) -> Cells {
        let mut cells = vec![(' ', PLAIN); self.bar_columns];
        cutoff.and_then(|cutoff| self.cell(cutoff)).inspect(|&cell| cells[cell] = ('┊', DIM));
        self.deadline_cell().inspect(|&cell| cells[cell] = ('┃', BAD));
        cells
    }

    fn bar(
        &self,
        start: f64,
        duration: f64,
        texture: char,
        style: Style,
        cutoff: Option<f64>,
    ) -> Cells {
        let mut cells = self.marks(cutoff);
        let first = self.cell(start).unwrap_or(self.bar_columns - 1);
        let length = (duration / self.axis_ms * self.bar_columns as f64).round() as usize;
        let texture = if length == 0 && texture != '·' { '▏' } else { texture };
        cells[first..].iter_mut().take(length.max(1)).for_each(|cell| *cell = (texture, style));
        // A bar that runs past its cut-off does not hide it.
        let crossed =
            cutoff.and_then(|ms| self.cell(ms)).filter(|&c| first < c && c + 1 < first + length);
        crossed.inspect(|&cell| cells[cell] = ('┊', style));
        cells
    }

    fn line(
        &mut self,
        (name, style): (&str, Style),
        ms: Option<f64>,
        mut cells: Cells,
        outcome: &str,
    ) {
        let name = cut(name, self.name_columns);
        let padding = " ".repeat(self.name_columns.saturating_sub(display_width(&name)));
        let time = ms.map(|ms| span_ms(ms.max(0.0))).unwrap_or_default();
        while outcome.is_empty() && cells.pop_if(|(c, _)| *c == ' ').is_some() {}
        let runs = cells.chunk_by(|a, b| a.1 == b.1);
        let bar: String = runs
            .map(|run| paint(run[0].1, run.iter().map(|(c, _)| c).collect::<String>()))
            .collect();
        let line = match (bar.is_empty(), paint(style, name)) {
            (true, name) => name,
            (false, name) => format!("{name}{padding}{time:>TIME_COLUMNS$}  {bar} {outcome}"),
        };
        self.lines.push(line.trim_end().into());
    }

    fn detail(&mut self, indent: usize, style: Style, text: &str) {
        let before = self.lines.len();
        for line in text.lines() {
            self.prose(indent, style, &printable(&line.replace('\t', "  ")));
        }
        let hidden = (self.lines.len() - before).saturating_sub(MOST_DETAIL_LINES);
        if hidden > 1 && !self.all {
            // Languages differ in which end of a stack is the innermost, so both ends stay.
            let middle = before + MOST_DETAIL_LINES / 2;
            let note = format!("{:indent$}… {hidden} more lines (--all)", "");
            self.lines.splice(middle..middle + hidden, [paint(DIM, note)]);
        }
    }

    fn prose(&mut self, indent: usize, style: Style, text: &str) {
        let (first, later) = (" ".repeat(indent), " ".repeat(indent + 2));
        let options =
            textwrap::Options::new(self.width).initial_indent(&first).subsequent_indent(&later);
        self.lines.extend(textwrap::wrap(text, options).iter().map(|line| paint(style, line)));
    }
}
