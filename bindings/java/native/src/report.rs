//! The test scope's report as a flat array of strings, since the JDK cannot read JSON.

use crate::env::Env;
use grace::report::Report;
use jni_sys::jobjectArray;
use std::ffi::CStr;
use std::ptr::null_mut;

/// The layout is the one that `Report.java` reads.
pub fn of_scope(env: Env) -> Option<jobjectArray> {
    let json = call!(scope_report());
    // SAFETY: it is null, or a C string that lasts until the scope closes.
    let json = (!json.is_null()).then(|| unsafe { CStr::from_ptr(json) })?.to_string_lossy();
    let report: Report = serde_json::from_str(&json).ok()?;
    let head = [
        json.into_owned(),
        report.cause,
        report.status.to_string(),
        report.duration_ms.to_string(),
        report.unfinished_work.to_string(),
    ];
    let steps = report.steps.into_iter().flat_map(|step| {
        [
            Some(step.name),
            Some(step.phase.to_string()),
            Some(step.start_ms.to_string()),
            Some(step.duration_ms.to_string()),
            serde_json::to_value(step.outcome).ok().and_then(|name| name.as_str().map(Into::into)),
            step.error,
            step.stack,
        ]
    });
    let fields: Vec<_> = head.into_iter().map(Some).chain(steps).collect();
    let class = env.class(c"java/lang/String")?;
    // SAFETY: the array is checked, holds strings, and has a place for every field.
    unsafe {
        let array = jni!(env, NewObjectArray(fields.len() as i32, class, null_mut()));
        array.as_ref()?;
        for (index, field) in (0..).zip(&fields).filter_map(|(i, f)| Some((i, f.as_ref()?))) {
            let text = env.string(field)?;
            jni!(env, SetObjectArrayElement(array, index, text));
            jni!(env, DeleteLocalRef(text));
        }
        Some(array)
    }
}
