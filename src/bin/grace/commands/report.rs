//! `grace report`.

use crate::args;
use crate::failure::{Failure, Result};
use crate::timeline;
use crate::words::shown;
use grace::report::{FORMAT, Report};
use serde_json::Value;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// Room for some 400,000 hooks.
const LARGEST: u64 = 64 << 20;

pub fn report(args: args::Report) -> Result {
    timeline::print(&read(&args.file)?, args.all);
    Ok(())
}

pub fn read(path: &Path) -> Result<Report> {
    let is_stdin = path == Path::new("-");
    let name = if is_stdin { "standard input".into() } else { shown(path) };
    let mut bytes = Vec::new();
    let source: io::Result<Box<dyn Read>> = if is_stdin {
        Ok(Box::new(io::stdin()))
    } else {
        File::open(path).map(|file| Box::new(file) as _)
    };
    source
        .and_then(|source| source.take(LARGEST + 1).read_to_end(&mut bytes))
        .map_err(|cause| Failure::bad_input(format_args!("cannot read {name}: {cause}")))?;
    parse(&bytes).map_err(|problem| Failure::bad_input(format_args!("{name} {}", shown(problem))))
}

fn parse(bytes: &[u8]) -> std::result::Result<Report, String> {
    let no_report = |why: &dyn std::fmt::Display| {
        let why = crate::words::cut(&why.to_string(), 200);
        format!("is not a grace report ({why}); a program writes one to the path in GRACE_REPORT")
    };
    if bytes.len() as u64 > LARGEST {
        return Err(format!("is over the limit of {} MiB for a report", LARGEST >> 20));
    }
    let text = encoding_rs::UTF_8.decode(bytes).0;
    if text.trim().is_empty() {
        return Err(no_report(&"it is empty"));
    }
    let Value::Object(mut fields) =
        serde_json::from_str(text.trim_end()).map_err(|e| no_report(&e))?
    else {
        return Err(no_report(&"it is not a JSON object"));
    };
    fields.retain(|_, value| !value.is_null());
    fields.entry("unfinished_work").or_insert(0.into());
    match fields.entry("format").or_insert(FORMAT.into()).as_u64() {
        Some(newer) if newer > FORMAT.into() => Err(format!(
            "has format {newer}, and this grace reads up to format {FORMAT}; upgrade grace"
        )),
        _ => serde_json::from_value(fields.into()).map_err(|error| no_report(&error)),
    }
}
