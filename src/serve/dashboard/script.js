// The dashboard. Each poll draws the page anew, and `patch` applies only what differs.
// Text reaches the page only as text nodes and attribute values, so none is ever read as HTML.

/**
 * @typedef {{ what: string, at?: string | null, fix?: string | null }} Problem
 * @typedef {{ kind: string, name: string, server: string | null }} End
 *
 * @typedef {object} Run
 * @property {number} run
 * @property {string} started_at
 * @property {"running" | "ok" | "failed" | "interrupted"} result
 * @property {string | null} error
 * @property {number | null} elapsed_ms
 * @property {number} written
 * @property {number} failed
 * @property {number} late
 *
 * @typedef {object} Job
 * @property {string} id
 * @property {string} name
 * @property {string} state
 * @property {boolean | null} enabled Null when the job's file cannot be read.
 * @property {string | null} cron
 * @property {string | null} timezone
 * @property {boolean} continuous
 * @property {End | null} source
 * @property {End | null} target
 * @property {string[]} scripts
 * @property {string | null} position
 * @property {number | null} backlog
 * @property {string | null} running_since
 * @property {string | null} next_run
 * @property {string | null} last_success
 * @property {Problem | null} error
 * @property {Run[]} runs Newest first.
 * @property {string | null} [node]
 * @property {string | null} [preferred_node]
 * @property {boolean} [is_elsewhere]
 *
 * @typedef {object} Point
 * @property {number} point
 * @property {number} run
 * @property {string} finished_at
 * @property {number} written
 * @property {string | null} position
 * @property {boolean} is_current
 * @property {number} file_count
 * @property {string | null} first_file
 *
 * @typedef {{ folder: string, now: string, node?: string | null, jobs: Job[] }} Board
 * @typedef {{ points: Point[], runs: Run[], problem?: Problem }} Past
 * @typedef {{ operation: "put" | "delete", output: string, text: string }} Write
 * @typedef {{ collection: string, script: string | null, source: string, note: string | null, writes: Write[] }} Trial
 *
 * @typedef {Node | string | false | null | undefined} Child
 * @typedef {Record<string, string | number | null | undefined>} Attributes
 */

const POLL_MS = 2000;
const POLL_TIMEOUT_MS = 10_000;
const TOAST_MS = 4000;
const NOTHING = "–";

/** @type {Record<string, string>} */
const TONES = {
  running: "active",
  queued: "active",
  following: "good",
  scheduled: "good",
  ok: "good",
  retrying: "warning",
  interrupted: "warning",
  failed: "bad",
  broken: "bad",
};

/** @type {{ label: string, tone?: string, holds: (job: Job) => boolean }[]} */
const GROUPS = [
  { label: "All jobs", holds: () => true },
  { label: "Failing", tone: "bad", holds: isFailing },
  { label: "Active", holds: (job) => ["running", "queued", "following"].includes(job.state) },
  { label: "Paused", holds: (job) => job.state === "paused" },
];

// A token has no spaces, so one in the link stands for a `+`.
const token = new URLSearchParams(location.search).get("token")?.replaceAll(" ", "+") ?? "";

/** @type {Board | null} */
let board = null;
/** The open job's history. @type {Past | null} */
let past = null;
/** Why what is shown may be out of date. @type {Problem | null} */
let outage = null;
let group = GROUPS[0];
/** Times are told by the server's clock, since the browser's may be wrong. */
let clockOffset = 0;
let listScroll = 0;
let latestPoll = 0;
let latestTest = 0;
let pollTimer = 0;
let toastTimer = 0;
/** The ids of jobs with an action under way. @type {Set<string>} */
const busy = new Set();

// Elements

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 */
function find(id, type) {
  const element = document.getElementById(id);
  if (!(element instanceof type)) throw new Error(`the page has no #${id}`);
  return element;
}

/** @param {string} id */
const part = (id) => find(id, HTMLElement);
const filter = find("filter", HTMLInputElement);
const dialog = find("confirm", HTMLDialogElement);

/** @param {Element} element @param {Attributes} attributes @param {Child[]} children */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== null && value !== undefined) element.setAttribute(name, String(value));
  }
  for (const child of children) if (child) element.append(child);
  return element;
}

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children */
function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children */
function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {string} id @param {Child[]} children */
function draw(id, ...children) {
  patch(part(id), html("div", {}, ...children));
}

/**
 * Gives `live` the children of `wanted`. Nodes that stay keep their focus, selection and scroll.
 * @param {Element} live @param {Element} wanted
 */
function patch(live, wanted) {
  const [olds, news] = [childrenByKey(live), childrenByKey(wanted)];
  for (const [key, old] of olds) if (!news.has(key)) old.remove();
  let next = live.firstChild;
  for (const [key, fresh] of news) {
    const node = olds.get(key) ?? fresh;
    if (node === next) next = node.nextSibling;
    else live.insertBefore(node, next);
    if (node.isEqualNode(fresh)) continue;
    if (node instanceof Element && fresh instanceof Element) {
      copyAttributes(node, fresh);
      patch(node, fresh);
    } else {
      node.textContent = fresh.textContent;
    }
  }
}

/** A child is known by its `data-key`, else by its rank among those of its kind. @param {Element} parent */
function childrenByKey(parent) {
  /** @type {Map<string, ChildNode>} */
  const children = new Map();
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const child of parent.childNodes) {
    const key = child instanceof Element ? child.getAttribute("data-key") : null;
    const kind = `${child.nodeName} ${key}`;
    const rank = counts.get(kind) ?? 0;
    counts.set(kind, rank + 1);
    children.set(`${kind} ${rank}`, child);
  }
  return children;
}

/** @param {Element} live @param {Element} wanted */
function copyAttributes(live, wanted) {
  for (const name of live.getAttributeNames()) if (!wanted.hasAttribute(name)) live.removeAttribute(name);
  for (const { name, value } of wanted.attributes) {
    if (live.getAttribute(name) !== value) live.setAttribute(name, value);
  }
}

// Words

const NUMBERS = new Intl.NumberFormat("en");
const DATES = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

/** @param {number | null} value */
const count = (value) => (value === null ? NOTHING : NUMBERS.format(value));
/** @param {string} time */
const date = (time) => DATES.format(new Date(time));
/** @param {string} text */
const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);
/** @param {string} time */
const msUntil = (time) => Date.parse(time) - Date.now() - clockOffset;

/** @param {number} ms */
function duration(ms) {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  return ms < 60_000 ? `${(ms / 1000).toFixed(1)} s` : `${(ms / 60_000).toFixed(1)} min`;
}

/** @param {number} ms */
function roughly(ms) {
  const seconds = Math.max(0, Math.round(ms / 1000));
  if (seconds < 60) return `${seconds} s`;
  if (seconds < 90 * 60) return `${Math.round(seconds / 60)} min`;
  return seconds < 48 * 3600 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86_400)} days`;
}

/** @param {string} time @param {string} text */
const moment = (time, text) => html("time", { datetime: time, title: date(time) }, text);
/** @param {string} time */
const ago = (time) => moment(time, `${roughly(-msUntil(time))} ago`);

/** @param {Job} job */
function nextRun(job) {
  if (job.running_since) return moment(job.running_since, `Running ${roughly(-msUntil(job.running_since))}`);
  if (!job.next_run) return job.state === "following" ? "On change" : NOTHING;
  const wait = msUntil(job.next_run);
  return moment(job.next_run, wait < 1000 ? "Due now" : `in ${roughly(wait)}`);
}

/** @param {Job} job */
function schedule(job) {
  if (job.enabled === null) return "";
  return job.continuous ? "Continuous" : (job.cron ?? "On demand");
}

/** @param {Job} job */
function placement(job) {
  const prefers = job.preferred_node !== job.node && job.preferred_node;
  return [job.node && `on ${job.node}`, prefers && `prefers ${prefers}`].filter(Boolean).join(", ");
}

/** @param {Job} job */
function isFailing(job) {
  // A retry that is under way has not mended anything yet.
  return ["failed", "broken", "retrying"].includes(job.state) || (job.state !== "paused" && job.error !== null);
}

/** @param {Job} job */
function whyNotRun(job) {
  if (job.is_elsewhere) return `${job.node ? `Node ${job.node}` : "Another node"} has this job. Run it from there.`;
  if (job.enabled === null) return whyNotChange(job);
  if (!job.enabled) return "The job is paused. Enable it first.";
  return job.state === "queued" ? "The job is already queued." : null;
}

/** @param {Job} job */
function whyNotChange(job) {
  return job.enabled === null ? "The job's file has an error. Correct it first." : null;
}

// Pieces

/** @param {string} state */
const badge = (state, tone = TONES[state] ?? "neutral") => html("span", { class: `badge ${tone}` }, capitalized(state));
/** @param {string} text */
const clipped = (text, style = "") => html("span", { class: `clipped ${style}`, title: text }, text);
/** @param {string} title @param {Child[]} advice */
const empty = (title, ...advice) => html("p", { class: "empty" }, html("strong", {}, title), ...advice);

/** @param {Problem} problem */
function explanation({ what, at, fix }) {
  return [
    html("p", {}, html("strong", {}, what)),
    at && html("p", { class: "mono" }, at),
    fix && html("p", {}, `Fix: ${fix}`),
  ];
}

/** @param {Problem} problem */
const notice = (problem, tone = "bad") => html("div", { class: `notice ${tone}` }, ...explanation(problem));

/**
 * A button that cannot act stays focusable, and says why when it is pressed.
 * @param {Job} job @param {string} label @param {string} action @param {string | null} whyNot
 * @param {Attributes} attributes
 */
function button(job, label, action, whyNot, attributes = {}) {
  const common = {
    "data-job": job.id,
    "data-action": action,
    "aria-label": `${label}: ${job.name}`,
    "aria-disabled": whyNot || busy.has(job.id) ? "true" : null,
    title: whyNot,
  };
  return html("button", { ...common, ...attributes }, label);
}

/** @param {Job} job */
function pauseButton(job) {
  return job.enabled === false ? button(job, "Enable", "enable", null) : button(job, "Pause", "pause", whyNotChange(job));
}

/**
 * @template Row
 * @typedef {{ label: string, style: string, isUnlabelled?: boolean, cell: (row: Row) => Child[] }} Column
 */

/** @template Row @param {Column<Row>[]} columns @param {Element[]} bodies */
function table(columns, bodies) {
  const heads = columns.map(({ label, style }) =>
    html("th", { scope: "col", class: style }, html("span", { class: style === "actions" ? "unseen" : null }, label)),
  );
  return html("table", {}, html("thead", {}, html("tr", {}, ...heads)), ...bodies);
}

/** @template Row @param {Column<Row>[]} columns @param {Row} row @param {string | number} key */
function tableRow(columns, row, key) {
  const cells = columns.map(({ label, style, isUnlabelled, cell }) =>
    html("td", { class: style, "data-label": isUnlabelled ? null : label }, ...cell(row)),
  );
  return html("tr", { "data-key": key }, ...cells);
}

// Plots

/** @param {Run} run */
function runTone(run) {
  if (run.result === "ok") return run.failed > 0 ? "warning" : "";
  return TONES[run.result];
}

/** @param {Run} run */
function runSummary(run) {
  const facts = [
    run.result,
    `${count(run.written)} written`,
    run.failed > 0 && `${count(run.failed)} rejected`,
    run.elapsed_ms !== null && duration(run.elapsed_ms),
  ];
  return [`Run ${run.run}, ${date(run.started_at)}`, facts.filter(Boolean).join(", "), run.error ?? ""].join("\n").trim();
}

/**
 * A bar for each run, the newest on the right.
 * @param {Run[]} runs Newest first.
 * @param {(run: Run) => number} measure
 * @param {{ height: number, label: string, hasTips?: boolean }} look
 */
function bars(runs, measure, { height, label, hasTips }) {
  const top = Math.max(1, ...runs.map(measure));
  const step = 100 / Math.max(runs.length, hasTips ? 40 : 20);
  const marks = runs.map((run, age) => {
    const x = 100 - (age + 1) * step;
    // A failure mostly writes nothing, and must be seen all the same.
    const size = Math.max(run.result === "failed" ? 8 : 2, (measure(run) / top) * height);
    const place = { x: `${x + step * 0.15}%`, width: `${step * 0.7}%`, y: height - size, height: size };
    const mark = svg("rect", { class: `mark ${runTone(run)}`, rx: 1.5, ...place });
    if (!hasTips) return mark;
    const slot = svg("rect", { class: "slot", x: `${x}%`, width: `${step}%`, height });
    return svg("g", {}, svg("title", {}, runSummary(run)), slot, mark);
  });
  return svg("svg", { class: "bars", height, role: "img", "aria-label": label }, ...marks);
}

/** @param {Run[]} runs */
function sparkline(runs) {
  const failures = runs.filter((run) => run.result === "failed").length;
  return bars(runs, (run) => run.written, { height: 24, label: `${failures} of the last ${runs.length} runs failed` });
}

/** @param {Run[]} runs */
function plots(runs) {
  if (runs.length === 0) return [empty("No runs yet", "Each run will show here as a bar.")];
  /** @param {string} label @param {number} height @param {(run: Run) => number} measure @param {(value: number) => string} format */
  const plot = (label, height, measure, format) => {
    const peak = `Peak ${format(Math.max(...runs.map(measure)))}`;
    const caption = html("figcaption", {}, html("span", {}, label), html("span", {}, peak));
    const chart = bars(runs, measure, { height, label: `${label} by run. ${peak}`, hasTips: true });
    return html("figure", { class: "plot" }, caption, chart);
  };
  const legend = [["", "Done"], ["warning", "Rejects or interrupted"], ["bad", "Failed"]];
  const keys = legend.map(([tone, label]) => html("span", { class: tone }, label));
  const range = runs.length === 1 ? `Run ${runs[0].run}` : `Runs ${runs[runs.length - 1].run}–${runs[0].run}`;
  return [
    plot("Records written", 110, (run) => run.written, count),
    plot("Duration", 44, (run) => run.elapsed_ms ?? 0, duration),
    html("div", { class: "axis" }, html("span", { class: "legend" }, ...keys), html("span", {}, range)),
  ];
}

// The list of jobs

/** @param {End | null} end */
function endLine(end) {
  if (!end) return null;
  // Long paths differ at their ends, which clipping would hide.
  const name = end.name.replace(/^\/.+(\/[^/]+\/[^/]+)$/, "…$1");
  const title = [end.name, end.server].filter(Boolean).join(" on ");
  const server = end.server && html("span", { class: "quiet" }, ` on ${end.server}`);
  return html("span", { class: "clipped", title }, html("span", { class: "kind" }, end.kind), " ", name, server);
}

/** @type {Column<Job>[]} */
const JOB_COLUMNS = [
  {
    label: "Job",
    style: "name",
    isUnlabelled: true,
    cell: (job) => [
      html("a", { href: `#/jobs/${encodeURIComponent(job.id)}` }, job.name),
      html("small", {}, [schedule(job), placement(job)].filter(Boolean).join(" · ")),
    ],
  },
  { label: "State", style: "state", isUnlabelled: true, cell: (job) => [badge(job.state)] },
  { label: "Source and target", style: "route", cell: (job) => [endLine(job.source) ?? NOTHING, endLine(job.target)] },
  { label: "Position", style: "position", cell: (job) => [job.position ? clipped(brief(job.position), "mono") : NOTHING] },
  { label: "Backlog", style: "backlog number", cell: (job) => [count(job.backlog)] },
  { label: "Next run", style: "next", cell: (job) => [nextRun(job)] },
  { label: "Recent runs", style: "recent", isUnlabelled: true, cell: (job) => [job.runs.length > 0 && sparkline(job.runs)] },
  {
    label: "Actions",
    style: "actions",
    isUnlabelled: true,
    cell: (job) => [html("div", { class: "buttons" }, button(job, "Run", "run", whyNotRun(job)), pauseButton(job))],
  },
];

/** In a narrow column, a key's constructor would crowd out its value. @param {string} position */
function brief(position) {
  return position.replace(/^\w+\(["']([^"']*)["']\)$/, "$1");
}

/** @param {Job} job */
function jobRows(job) {
  const error = job.error && [job.error.at, job.error.what].filter(Boolean).join(": ");
  const errorRow = error && html("tr", { class: "last-error" }, html("td", { colspan: JOB_COLUMNS.length }, clipped(error)));
  return html("tbody", { "data-key": job.id }, tableRow(JOB_COLUMNS, job, "job"), errorRow);
}

/** @param {Job} job */
function matchesFilter(job) {
  const ends = [job.source, job.target].flatMap((end) => [end?.kind, end?.name, end?.server]);
  const text = [job.name, job.id, job.state, job.node, job.error?.what, ...ends].join(" ").toLowerCase();
  return filter.value.toLowerCase().split(/\s+/).every((word) => text.includes(word));
}

/** @param {Board} board */
function drawList({ jobs, folder }) {
  const tiles = GROUPS.map((each, index) => {
    const size = jobs.filter(each.holds).length;
    const attributes = { "data-group": index, "aria-pressed": String(each === group), class: size > 0 ? each.tone : null };
    return html("button", attributes, each.label, html("strong", {}, count(size)));
  });
  draw("groups", ...tiles);
  filter.hidden = part("groups").hidden = jobs.length === 0;
  // Rows are never ordered by state, or a button could move from under the pointer.
  const shown = jobs.filter(group.holds).filter(matchesFilter);
  if (jobs.length === 0) {
    const advice = ["Put a job file in ", html("code", {}, folder), ", and it will appear here."];
    draw("jobs", empty("No jobs yet", ...advice));
  } else if (shown.length === 0) {
    draw("jobs", empty("No jobs match", "Change the filter, or choose All jobs."));
  } else {
    draw("jobs", table(JOB_COLUMNS, shown.map(jobRows)));
  }
}

// One job

/** @type {Column<Run>[]} */
const RUN_COLUMNS = [
  { label: "Run", style: "", cell: (run) => [String(run.run)] },
  { label: "Started", style: "", cell: (run) => [date(run.started_at)] },
  { label: "Result", style: "", cell: (run) => [badge(run.result), run.error && html("small", {}, run.error)] },
  { label: "Written", style: "number", cell: (run) => [count(run.written)] },
  { label: "Rejected", style: "number", cell: (run) => [count(run.failed)] },
  { label: "Late", style: "number", cell: (run) => [count(run.late)] },
  { label: "Duration", style: "number", cell: (run) => [run.elapsed_ms === null ? NOTHING : duration(run.elapsed_ms)] },
];

/** @param {Point} point */
function filesCell({ first_file, file_count }) {
  if (!first_file) return [NOTHING];
  const name = html("span", { class: "mono", title: first_file }, first_file.split("/").pop());
  return [name, file_count > 1 && html("small", {}, `and ${count(file_count - 1)} more`)];
}

/** @param {Job} job @param {Point[]} points */
function pointsTable(job, points) {
  if (points.length === 0) return empty("No resume points yet", "A run that exports something makes one.");
  /** @param {Point} point */
  const resume = (point) => {
    const attributes = { "data-run": point.run, "aria-label": `Resume from point ${point.point}` };
    return point.is_current ? badge("current", "good") : button(job, "Resume…", "resume", null, attributes);
  };
  /** @type {Column<Point>[]} */
  const columns = [
    { label: "Point", style: "", cell: (point) => [`${point.point} `, html("span", { class: "quiet" }, `· run ${point.run}`)] },
    { label: "Finished", style: "", cell: (point) => [ago(point.finished_at)] },
    { label: "Written", style: "number", cell: (point) => [count(point.written)] },
    { label: "Position", style: "position", cell: (point) => [html("code", {}, point.position ?? NOTHING)] },
    { label: "Files", style: "files", cell: filesCell },
    { label: "Actions", style: "actions", isUnlabelled: true, cell: (point) => [html("div", { class: "buttons" }, resume(point))] },
  ];
  return table(columns, [html("tbody", {}, ...points.map((point) => tableRow(columns, point, point.run)))]);
}

/** @param {Job} job */
function facts(job) {
  /** @param {string} label @param {Child} value @param {Child} [detail] */
  const fact = (label, value, detail) =>
    html("div", {}, html("dt", {}, label), html("dd", {}, value, detail && html("small", {}, detail)));
  /** @param {string} label @param {End | null} end */
  const end = (label, end) =>
    end ? fact(`${label} · ${end.kind}`, end.name, end.server && `Using ${end.server}`) : fact(label, NOTHING);
  const figures = [
    fact("Position", job.position ? html("span", { class: "mono" }, job.position) : NOTHING),
    fact("Backlog", count(job.backlog)),
    fact("Next run", nextRun(job), job.cron ? `${job.cron} (${job.timezone})` : schedule(job)),
    fact("Last success", job.last_success ? ago(job.last_success) : "Never"),
  ];
  return [
    html("dl", { class: "ends" }, end("Source", job.source), end("Target", job.target)),
    html("dl", { class: "figures" }, ...figures),
  ];
}

/** @param {string} id @param {Job | undefined} job */
function drawJob(id, job) {
  draw("job-name", job?.name ?? id);
  part("job-body").hidden = !job;
  if (!job) {
    draw("job-state");
    draw("job-buttons");
    draw("job-notices", empty("There is no such job", "Its file may have been renamed or removed."));
    return;
  }
  draw("job-state", badge(job.state), html("span", { class: "quiet" }, ` ${placement(job)}`));
  draw(
    "job-buttons",
    button(job, "Run now", "run", whyNotRun(job), { class: "primary" }),
    pauseButton(job),
    button(job, "Reset…", "reset", whyNotChange(job)),
  );
  draw(
    "job-notices",
    job.error && notice(job.error),
    past?.problem && past.problem.what !== job.error?.what && notice(past.problem),
    job.is_elsewhere && notice({ what: whyNotRun(job) ?? "" }, "neutral"),
  );
  draw("job-facts", ...facts(job));
  const unknown = !past ? "Loading…" : past.problem && "The job's history cannot be read.";
  const { runs = [], points = [] } = past ?? {};
  draw("plots", ...(unknown ? [html("p", { class: "empty" }, unknown)] : plots(runs)));
  draw("points", unknown ? html("p", { class: "empty" }, unknown) : pointsTable(job, points));
  part("log").hidden = runs.length === 0;
  draw("runs", table(RUN_COLUMNS, [html("tbody", {}, ...runs.map((run) => tableRow(RUN_COLUMNS, run, run.run)))]));
  const steps = job.scripts.length > 0 ? `the job's scripts (${job.scripts.join(", ")})` : "the job";
  draw("test-about", `Passes one source document through ${steps} and shows the result. Nothing is written.`);
}

/** @param {Trial} trial */
function trialView({ collection, script, source, note, writes }) {
  const by = script ? ` (script ${script})` : "";
  const results = writes.flatMap(({ operation, output, text }) => [
    html("h3", {}, `${operation === "put" ? "Would write to" : "Would delete from"} ${output || "the target"}${by}`),
    html("pre", {}, text),
  ]);
  if (writes.length === 0) results.push(html("h3", {}, `Would write nothing${by}`), html("p", {}, note));
  const document = html("div", {}, html("h3", {}, `Document in ${collection}`), html("pre", {}, source));
  return html("div", { class: "trial" }, document, html("div", {}, ...results));
}

// The page

function openJobId() {
  const id = /^#\/jobs\/(.+)$/.exec(location.hash)?.[1];
  try {
    return id === undefined ? null : decodeURIComponent(id);
  } catch {
    return id ?? null;
  }
}

function drawPage() {
  document.body.classList.toggle("stale", outage !== null);
  draw("connection", outage ? badge("disconnected", "bad") : board ? badge("live", "good") : "Connecting");
  draw("outage", outage && html("strong", {}, `${outage.what}. `), outage?.fix);
  if (!board) return;
  const id = openJobId();
  const job = board.jobs.find((job) => job.id === id);
  const failing = board.jobs.filter(isFailing).length;
  document.title = [job ? job.name : failing > 0 && `${failing} failing`, "exporter"].filter(Boolean).join(" · ");
  draw("folder", board.folder);
  draw("node", board.node && `Node ${board.node}`);
  part("list-page").hidden = id !== null;
  part("job-page").hidden = id === null;
  if (id === null) drawList(board);
  else drawJob(id, job);
}

/** A failure stays until it is dismissed. @param {Problem} message @param {string} tone */
function toast(message, tone) {
  const stays = tone === "bad";
  const dismiss = stays && html("button", { "data-dismiss": "" }, "Dismiss");
  draw("toast", html("div", { class: `notice ${tone}` }, html("div", {}, ...explanation(message)), dismiss));
  clearTimeout(toastTimer);
  if (!stays) toastTimer = setTimeout(() => draw("toast"), TOAST_MS);
}

// The server

/**
 * @param {string | null} id A job, or null for all of them.
 * @param {object} [action]
 * @returns {Promise<{ value?: unknown, problem?: Problem }>}
 */
async function request(id, action) {
  try {
    // The path is relative, so that a proxy can serve the dashboard under a prefix.
    const response = await fetch(id === null ? "api/jobs" : `api/jobs/${encodeURIComponent(id)}`, {
      method: action ? "POST" : "GET",
      headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
      body: action && JSON.stringify(action),
      signal: action ? null : AbortSignal.timeout(POLL_TIMEOUT_MS),
    });
    if (response.ok) return { value: await response.json() };
    if (response.status === 401) {
      return { problem: { what: "The token is wrong", fix: "Open the link that exporter serve printed when it last started." } };
    }
    const body = await response.json().catch(() => null);
    return { problem: body?.error ?? { what: `The server answered with status ${response.status}` } };
  } catch {
    return { problem: { what: "The server cannot be reached", fix: "Check that exporter serve is running. This page keeps trying." } };
  }
}

async function poll() {
  clearTimeout(pollTimer);
  const turn = ++latestPoll;
  const id = openJobId();
  const [list, history] = await Promise.all([request(null), id === null ? null : request(id)]);
  if (turn !== latestPoll) return;
  // The server counts backlogs only while someone looks, so a hidden page does not ask.
  pollTimer = setTimeout(() => document.hidden || poll(), POLL_MS);
  outage = list.problem ?? null;
  if (!outage) {
    board = /** @type {Board} */ (list.value);
    clockOffset = Date.parse(board.now) - Date.now();
    past = history?.problem ? { points: [], runs: [], problem: history.problem } : /** @type {Past} */ (history?.value ?? null);
  }
  drawPage();
}

/** @param {Job} job @param {object} action @param {string} success */
async function perform(job, action, success) {
  busy.add(job.id);
  drawPage();
  const { problem } = await request(job.id, action);
  toast(problem ?? { what: success }, problem ? "bad" : "good");
  busy.delete(job.id);
  await poll();
}

/** @param {string} title @param {string[]} paragraphs @param {string} verb @param {string} style @returns {Promise<boolean>} */
function confirmed(title, paragraphs, verb, style) {
  draw("confirm-title", title);
  draw("confirm-text", ...paragraphs.map((text) => html("p", {}, text)));
  draw("confirm-yes", verb);
  part("confirm-yes").className = style;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true });
  });
}

/** @param {Job} job @param {Point} point */
async function resume(job, { point, run, position }) {
  const consequences = [
    `The next run will start where run ${run} ended${position ? `, after ${position}` : ""}.`,
    "Everything later is exported, even if it was before.",
    "Nothing is removed from the target, and every resume point stays.",
  ];
  if (await confirmed(`Resume ${job.name} from point ${point}?`, consequences, "Resume", "primary")) {
    await perform(job, { action: "resume", run }, `The next run starts where run ${run} ended`);
  }
}

/** @param {Job} job */
async function reset(job) {
  const consequences = [
    "The next run will start from the beginning, and export everything again.",
    "Nothing is removed from the target, so it may get duplicates. Every resume point stays.",
  ];
  if (await confirmed(`Reset ${job.name}?`, consequences, "Reset", "danger")) {
    await perform(job, { action: "reset" }, "The next run starts from the beginning");
  }
}

/** @param {HTMLButtonElement} button */
function press(button) {
  const { action, run } = button.dataset;
  const job = board?.jobs.find((job) => job.id === button.dataset.job);
  const point = past?.points.find((point) => String(point.run) === run);
  if (!job || busy.has(job.id)) return;
  if (button.title) toast({ what: button.title }, "neutral");
  else if (action === "run") perform(job, { action }, `Asked ${job.name} to run`);
  else if (action === "pause") perform(job, { action }, `Paused ${job.name}`);
  else if (action === "enable") perform(job, { action }, `Enabled ${job.name}`);
  else if (action === "reset") reset(job);
  else if (point) resume(job, point);
}

async function test() {
  const turn = ++latestTest;
  const id = find("test-id", HTMLInputElement).value.trim();
  const action = { action: "test", id, delete: find("test-delete", HTMLInputElement).checked };
  draw("trials", html("p", { class: "quiet" }, "Testing…"));
  const { value, problem } = await request(openJobId(), action);
  if (turn !== latestTest) return;
  if (problem) draw("trials", notice(problem));
  else draw("trials", .../** @type {{ trials: Trial[] }} */ (value).trials.map(trialView));
}

function navigate() {
  if (!part("list-page").hidden) listScroll = scrollY;
  past = null;
  latestTest++;
  dialog.close();
  find("test", HTMLFormElement).reset();
  draw("trials");
  drawPage();
  const isList = openJobId() === null;
  part(isList ? "list-page" : "job-page").querySelector("h1")?.focus({ preventScroll: true });
  scrollTo(0, isList ? listScroll : 0);
  poll();
}

// Buttons are reused from one drawing to the next, so what they do is read from them when pressed.
document.addEventListener("click", ({ target }) => {
  const button = target instanceof Element ? target.closest("button") : null;
  if (!button) return;
  if (button.dataset.action) press(button);
  if ("dismiss" in button.dataset) draw("toast");
  if (button.dataset.group) {
    group = GROUPS[Number(button.dataset.group)];
    drawPage();
  }
});
part("confirm-no").addEventListener("click", () => dialog.close());
part("confirm-yes").addEventListener("click", () => dialog.close("yes"));
part("test").addEventListener("submit", (event) => {
  event.preventDefault();
  test();
});
filter.addEventListener("input", drawPage);
document.addEventListener("visibilitychange", () => document.hidden || poll());
addEventListener("hashchange", navigate);
history.scrollRestoration = "manual";
poll();
