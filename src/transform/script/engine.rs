//! Compiles code on QuickJS, calls it within a budget, and says why a call failed.

use std::rc::Rc;

use rquickjs::context::EvalOptions;
use rquickjs::{Coerced, Context, Ctx, FromJs, Function, Persistent, Runtime};

use super::Lookup;
use super::budget::{Budget, MAX_LOOKUPS, MAX_MEMORY, MAX_TIME, Metered, Overrun};
use super::host::Host;
use super::needs::Needs;
use crate::error::{Error, Fault, Result};
use crate::patience::Stop;
use crate::transform::Refusal;
use crate::value::Doc;

/// Of a thread's 2 MiB, the rest is for converting a value that is nested to the limit.
const MAX_STACK: usize = 640 << 10;
/// Cycles that earlier documents left behind are collected when they pass this.
const MAX_GARBAGE: usize = 16 << 20;
/// How the user's code is named in a stack trace.
const FILE_NAME: &str = "<job>";
const MAX_MESSAGE_CHARS: usize = 500;

pub struct Source {
    /// How messages name it.
    label: String,
    place: String,
    lines: usize,
    body: String,
    pub needs: Needs,
}

impl Source {
    /// `body` is the user's `code` as a function's body, with the same line numbers.
    pub fn new(label: String, place: &str, code: &str, body: String) -> Self {
        let lines = code.lines().count().max(1);
        Self { label, place: place.to_owned(), lines, body, needs: Needs::of(code) }
    }

    fn at(&self, line: Option<usize>) -> String {
        match line {
            Some(line) => format!("{}, line {}", self.label, line.min(self.lines)),
            None => self.label.clone(),
        }
    }

    fn describe(&self, line: Option<usize>, what: &str) -> String {
        format!("{}: {what}", self.at(line))
    }
}

pub struct Engine {
    sources: Vec<Source>,
    lookup: Option<Lookup>,
    stop: Stop,
    /// None after a script was cut short, since that can leave anything behind.
    realm: Option<Realm>,
}

/// Fields drop in order, and values must go before their context.
struct Realm {
    bodies: Vec<Persistent<Function<'static>>>,
    host: Rc<Host>,
    context: Context,
    memory_at_rest: usize,
}

impl Drop for Realm {
    fn drop(&mut self) {
        self.host.codec.close();
    }
}

impl Engine {
    pub fn new(sources: Vec<Source>, lookup: Option<Lookup>, stop: &Stop) -> Result<Self> {
        let mut engine = Self { sources, lookup, stop: stop.clone(), realm: None };
        engine.realm = Some(engine.start()?);
        Ok(engine)
    }

    fn start(&self) -> Result<Realm> {
        let failed = |cause: String| Error::failed(format!("cannot start JavaScript: {cause}"));
        let budget = Budget::new(&self.stop);
        let context = Runtime::new_with_alloc(Metered(budget.clone()))
            .and_then(|runtime| Context::full(&runtime))
            .map_err(|cause| failed(cause.to_string()))?;
        let watched = budget.clone();
        context.runtime().set_interrupt_handler(Some(Box::new(move || watched.interrupts())));
        context.runtime().set_max_stack_size(MAX_STACK);
        let host = Rc::new(Host::new(budget.clone(), self.lookup.clone()));
        let mut realm = Realm { bodies: Vec::new(), host, context, memory_at_rest: 0 };
        let bodies = realm.context.with(|ctx| {
            let code = self.sources.iter().map(|source| source.body.as_str());
            realm.host.install(&ctx, code).map_err(|cause| failed(thrown(&ctx, cause).1))?;
            self.sources.iter().map(|source| compile(&ctx, source)).collect::<Result<_>>()
        });
        realm.bodies = bodies.map_err(|error| self.stop.check().err().unwrap_or(error))?;
        realm.memory_at_rest = budget.memory_used();
        Ok(realm)
    }

    /// Does one document's `work` with the function that source `index` was compiled to.
    pub fn call<T>(
        &mut self,
        index: usize,
        work: impl for<'js> FnOnce(&Ctx<'js>, &Host, Function<'js>, &Source) -> rquickjs::Result<T>,
    ) -> Result<T, Refusal> {
        let realm = match &mut self.realm {
            Some(realm) => realm,
            None => self.realm.insert(self.start().map_err(Refusal::Run)?),
        };
        let (source, host, runtime) = (&self.sources[index], &realm.host, realm.context.runtime());
        if host.budget.memory_used() > realm.memory_at_rest + MAX_GARBAGE {
            runtime.run_gc();
            runtime.set_gc_threshold(host.budget.memory_used() * 2);
        }
        host.start_document();
        let outcome = realm.context.with(|ctx| {
            let body = realm.bodies[index].clone().restore(&ctx);
            body.and_then(|body| work(&ctx, host, body, source))
                .map_err(|cause| thrown(&ctx, cause))
        });
        let line = outcome.as_ref().err().and_then(|(line, _)| *line);
        let explained = |what: &str, fix| Fault {
            field: String::new(),
            what: source.describe(line, what),
            fix,
        };
        let fault = |what: &str, fix| Refusal::Record(explained(what, fix));
        let refusal = match host.budget.take_overrun() {
            Some(Overrun::Run(error)) => Refusal::Run(error),
            Some(Overrun::Time) => fault(
                &format!("it ran past the time limit of {} s for one document", MAX_TIME.as_secs()),
                "look for a loop that never ends",
            ),
            Some(Overrun::Memory) => fault(
                &format!("it passed the memory limit of {} MiB for one document", MAX_MEMORY >> 20),
                "look for a list or a string that grows without end",
            ),
            Some(Overrun::Lookups) => fault(
                &format!("it passed the limit of {MAX_LOOKUPS} load() calls for one document"),
                "look for a loop that never ends",
            ),
            None if runtime.is_job_pending() => fault(
                "promises, `await` and `import` are not available",
                "remove them: load() gives its document at once",
            ),
            None => {
                return outcome.map_err(|(_, message)| Refusal::Thrown {
                    fault: explained(&message, advice(&message)),
                    place: source.at(line),
                });
            }
        };
        self.realm = None;
        Err(refusal)
    }

    /// What the last call sent to outputs.
    pub fn records(&self, emit: &mut dyn FnMut(&str, Doc)) {
        if let Some(realm) = &self.realm {
            realm.host.records(emit);
        }
    }
}

fn compile(ctx: &Ctx, source: &Source) -> Result<Persistent<Function<'static>>> {
    let mut options = EvalOptions::default();
    options.filename = Some(FILE_NAME.to_owned());
    let text = format!("(function () {{ {}\n}})", source.body);
    match ctx.eval_with_options::<Function, _>(text, options) {
        Ok(body) => Ok(Persistent::save(ctx, body)),
        Err(cause) => {
            let (line, message) = thrown(ctx, cause);
            Err(Error::bad_job(source.describe(line, &message))
                .at(&source.place)
                .fix("correct the JavaScript; it runs in strict mode, with no `import` or `await`"))
        }
    }
}

/// The line in the user's code, if it is known, and the message.
fn thrown(ctx: &Ctx, cause: rquickjs::Error) -> (Option<usize>, String) {
    if !cause.is_exception() {
        return (None, cause.to_string());
    }
    let value = ctx.catch();
    let stack = value.as_exception().and_then(rquickjs::Exception::stack).unwrap_or_default();
    let line = stack.split(FILE_NAME).nth(1).and_then(|at| at.split([':', ')', '\n']).nth(1));
    let text = if value.is_object() && !value.is_error() {
        ctx.json_stringify(value).ok().flatten()
    } else {
        Coerced::<rquickjs::String>::from_js(ctx, value).ok().map(|text| text.0)
    };
    let message = text.and_then(|text| text.to_string_lossy().ok());
    let message = message.unwrap_or_else(|| "it threw a value that has no text".to_owned());
    // Reading the value may have thrown again.
    ctx.catch();
    (line.and_then(|line| line.parse().ok()), message.chars().take(MAX_MESSAGE_CHARS).collect())
}

fn advice(message: &str) -> &'static str {
    let says = |words: &str| message.to_lowercase().contains(words);
    if says("call stack") {
        "look for recursion that never ends"
    } else if says("bigint") {
        "an integer beyond 2^53 is a BigInt: combine it with others such as 1n, or round it with Number()"
    } else if says("of undefined") || says("of null") {
        "test for the missing value first, or read through it with `?.`"
    } else if says("is not defined") {
        "declare variables with `let` or `const`, and read fields as `this.name`"
    } else if says("not extensible") || says("read-only") {
        "built-in objects are frozen, so that nothing carries over between documents: use a variable"
    } else {
        "correct the code; `exporter test --id` tries it on one document"
    }
}
