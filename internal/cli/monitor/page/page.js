// Polls v1/status and shows it.
import { lineChart, stageChart, stages } from "./charts.js";
import { bytes, clock, compact, count, duration, element, fill, plural, table } from "./text.js";

const pollMillis = 2000, pageSize = 10, maxCells = 2400;
const $ = id => document.getElementById(id);
const view = { column: 3, descending: true, page: 0 };
let status, timer;

// The token is kept for this tab only. It is no cookie, so no other page can send it.
function request(path, method) {
  const token = sessionStorage.getItem("token");
  return fetch(path, { method, headers: token ? { Authorization: `Bearer ${token}` } : {}, signal: AbortSignal.timeout(10000) });
}

async function poll() {
  clearTimeout(timer);
  let fresh;
  try {
    const response = await request("v1/status", "GET");
    $("login").hidden = response.status !== 401;
    if (response.status === 401) {
      $("main").hidden = $("stop").hidden = true;
      return showState("locked", sessionStorage.getItem("token") ? [["bad", "That is not the job's token."]] : []);
    }
    if (response.status === 503) showState("starting", []);
    else if (response.ok) fresh = await response.json();
    else showState("offline", [["bad", await response.text()]]);
  } catch {
    showState("offline", [["bad", "The job does not answer; it may have ended." + (status ? ` This is how it stood at ${clock(status.time)}.` : "")]]);
  }
  clearTimeout(timer);
  timer = setTimeout(poll, document.hidden ? 10 * pollMillis : pollMillis);
  $("main").classList.toggle("stale", !fresh);
  if (fresh) show(status = fresh);
}

function showState(state, alerts) {
  $("state").className = `pill ${state}`;
  fill($("state"), [new Text(state)]);
  $("stop").disabled = state !== "running" && state !== "starting";
  fill($("alerts"), alerts.map(([tone, text]) => element("p", `alert ${tone}`, text)));
}

const since = time => (Date.parse(status.time) - Date.parse(time)) / 1000;

function alerts({ survey, lag, inFlight, totals, waiting, watermark, sinks }) {
  return [
    survey.error && ["", `The lag may be out of date: ${survey.error}`],
    lag.headroomRecords < 0 && ["bad", "Kafka has deleted records that the job has not read."],
    totals.gaps > 0 && ["bad", `The job has moved across ${plural(totals.gaps, "gap")} of lost records.`],
    totals.late > 0 && ["", `${plural(totals.late, "row")} came late for a dedup, a join or an aggregate.`],
    ...sinks.map(k => k.rejectedRows > 0 &&
      ["", `${plural(k.rejectedRows, "aggregated row was", "aggregated rows were")} left out of ${k.description}, which may lack those groups' totals.`]),
    waiting > 0 && lag.records === 0 &&
      ["", `${plural(waiting, "left row waits", "left rows wait")} in a join for later records.` + (watermark ? ` The watermark is ${watermark}.` : "")],
    inFlight && since(inFlight.since) > 60 && ["", `Batch ${inFlight.batchId} has been running for ${duration(since(inFlight.since))}.`],
  ].filter(Boolean);
}

function show(s) {
  $("main").hidden = $("stop").hidden = false;
  document.title = `${s.job} · Weir`;
  fill($("job"), [new Text(s.job)]);
  fill($("notes"), s.notes ? [new Text(s.notes)] : []);
  $("about").textContent = [
    `trigger ${s.trigger}`, `up ${duration(since(s.started))}`,
    s.bounded?.total && `${Math.floor(100 * s.bounded.done / s.bounded.total)}% read`,
    s.lastCommit && `last commit ${duration(Math.round(since(s.lastCommit)))} ago`,
  ].filter(Boolean).join(" · ");
  showState(s.state, alerts(s));
  showTiles(s);
  showStateTiles(s);
  showCharts(s);
  showPartitions();
  showTables(s);
}

// rates averages over a few batches, since records count only when one commits.
function rates({ history, batches }) {
  const pace = batches.length > 1 ? (Date.parse(batches.at(-1).started) - Date.parse(batches[0].started)) / (batches.length - 1) : 0;
  const times = history.map(h => Date.parse(h.time)), span = Math.max(3 * pace, 4000);
  let from = 0;
  return history.slice(1).map((sample, i) => {
    const time = times[i + 1];
    while (from < i && time - times[from + 1] >= span) from++;
    const value = 1000 * (sample.records - history[from].records) / (time - times[from] || 1);
    return { time, value, title: `${compact(value)} records a second` };
  });
}

function showTiles(s) {
  const { lag, totals } = s, sinks = s.sinks.filter(k => !k.deadLetter);
  const rows = sinks.reduce((sum, k) => sum + k.rows, 0);
  // Each sink counts every offset, so these are not added up.
  const [rejected, lost] = ["rejected", "lost"].map(outcome => Math.max(...sinks.map(k => k.offsets[outcome])));
  const risky = lag.headroomSeconds != null && lag.headroomSeconds < lag.seconds;
  const tiles = [
    ["Rate", compact(rates(s).at(-1)?.value), `records a second, ${bytes(totals.bytes)} read`],
    ["Lag", compact(lag.records), lag.held ? `and ${compact(lag.held)} in open transactions` : "records"],
    ["Behind by", duration(lag.seconds), "oldest waiting record"],
    ["Retention headroom", duration(lag.headroomSeconds), `${compact(lag.headroomRecords)} records`, lag.headroomRecords < 0 ? "bad" : risky && "warn"],
    ["Rows written", compact(rows), `to ${plural(sinks.length, "sink")} in ${plural(totals.batches, "batch", "batches")}`],
    ["Rejected", compact(rejected), `${plural(totals.deadLetters, "dead letter")}, ${compact(lost)} lost`, lost ? "bad" : rejected && "warn"],
  ];
  fillTiles($("tiles"), tiles);
}

function showStateTiles({ groups, stateBytes, watermark, waiting, totals }) {
  $("stateTiles").hidden = stateBytes == null;
  if (stateBytes == null) return;
  fillTiles($("stateTiles"), [
    ["Groups", compact(groups), waiting ? `and ${compact(waiting)} rows that wait in a join` : "held by aggregates"],
    ["State", bytes(stateBytes), "on disk"],
    ["Watermark", watermark ? watermark.slice(11, 19) : "–", watermark ? `UTC on ${watermark.slice(0, 10)}` : "none so far"],
    ["Late", compact(totals.late), "rows behind the watermark", totals.late && "warn"],
  ]);
}

function fillTiles(list, tiles) {
  fill(list, tiles.map(([name, figure, detail, tone]) =>
    element("div", "", element("dt", "", name), element("dd", `figure ${tone || ""}`, figure), element("dd", "", detail))));
}

function showCharts(s) {
  lineChart($("rate"), "Rate", rates(s));
  lineChart($("lag"), "Lag", s.history.map(h =>
    ({ time: Date.parse(h.time), value: h.lag, title: `${plural(h.lag, "record")}, ${duration(h.lagSeconds)}` })));
  stageChart($("stages"), s.batches);
}

const nameOf = p => `${status.sources.length > 1 ? p.source + ": " : ""}${p.topic}/${p.partition}`;
const figure = (name, value, format = count) => ({ name, value, cell: row => format(value(row)) });

const partitionColumns = [
  { name: "Partition", style: "prose", cell: nameOf },
  figure("Position", p => p.position),
  figure("Latest", p => p.latest),
  figure("Lag", p => p.lag.records),
  figure("Behind", p => p.lag.seconds, duration),
  figure("Held", p => p.lag.held),
  figure("Headroom", p => p.lag.headroomSeconds, duration),
];

function showPartitions() {
  const words = $("filter").value.trim().toLowerCase(), all = status.partitions;
  const exact = all.filter(p => nameOf(p).toLowerCase() === words);
  const rows = exact.length ? exact : all.filter(p => nameOf(p).toLowerCase().includes(words));
  const { value } = partitionColumns[view.column], sign = view.descending ? -1 : 1;
  if (value) rows.sort((a, b) => (value(a) == null) - (value(b) == null) || sign * (value(a) - value(b)));
  else if (view.descending) rows.reverse();

  view.page = Math.max(0, Math.min(view.page, Math.ceil(rows.length / pageSize) - 1));
  const first = view.page * pageSize, shown = rows.slice(first, first + pageSize);
  table($("partitions"), partitionColumns, shown, all.length ? "No partition matches." : "No partition yet.");
  [...$("partitions").tHead.rows[0].cells].forEach((th, i) => {
    th.ariaSort = i !== view.column ? null : view.descending ? "descending" : "ascending";
  });
  $("count").textContent = `${count(all.length)}, of which ${count(all.filter(p => p.lag.records > 0).length)} behind`;
  $("range").textContent = `${count(first + 1)}–${count(first + shown.length)} of ${count(rows.length)}`;
  $("pager").hidden = rows.length <= pageSize;
  $("previous").disabled = first === 0;
  $("next").disabled = first + pageSize >= rows.length;
  showHeat(all);
}

// showHeat gives each partition a cell, shaded by its lag. Past maxCells, a cell
// stands for the worst of a few neighbours.
function showHeat(partitions) {
  const heat = $("heat"), each = Math.ceil(partitions.length / maxCells), worst = [];
  for (let i = 0; i < partitions.length; i += each) {
    worst.push(partitions.slice(i, i + each).reduce((a, b) => b.lag.records > a.lag.records ? b : a));
  }
  if (heat.children.length !== worst.length) heat.replaceChildren(...worst.map(() => element("i")));
  heat.hidden = worst.length <= pageSize;
  heat.classList.toggle("dense", worst.length > 200);
  const most = Math.max(1, ...worst.map(p => p.lag.records));
  worst.forEach((p, i) => {
    const cell = heat.children[i];
    cell.style.setProperty("--heat", `${p.lag.records && Math.round(20 + 80 * Math.sqrt(p.lag.records / most))}%`);
    cell.title = `${cell.dataset.name = nameOf(p)}: ${count(p.lag.records)} behind`;
  });
}

function showTables(s) {
  const outcomes = ["Filtered", "Late", "Rejected", "Lost"].map(name => figure(name, row => row.deadLetter ? null : row.offsets[name.toLowerCase()]));
  table($("batches"), [
    { name: "Batch", style: "left", cell: b => b.batchId },
    figure("Started", b => b.started, clock), figure("Took", b => b.seconds, duration),
    figure("Records", b => b.records), figure("Rows", b => b.rows), ...outcomes,
  ], s.batches.toReversed(), "No batch in this run yet.");
  table($("rejections"), [
    { name: "Time", style: "left", cell: r => clock(r.time) },
    { name: "Record", style: "prose", cell: r => r.row ?? `${r.topic}/${r.partition} offset ${r.offset}` },
    { name: "Field", style: "prose", cell: r => r.field ?? "" },
    { name: "Reason", style: "prose", cell: r => (r.sink ? `refused by ${r.sink}: ` : "") + r.reason },
  ], s.rejections.toReversed(), "None in this run.");
  table($("sinks"), [
    { name: "Sink", style: "prose", cell: k => k.description + (k.deadLetter ? " (dead letters)" : k.outputMode ? ` (${k.outputMode} mode)` : "") },
    figure("Rows", k => k.rows), ...outcomes,
  ], s.sinks);
  const stores = s.sinks.filter(k => k.files || k.compactions);
  $("filesCard").hidden = !stores.length;
  table($("files"), [
    { name: "Sink", style: "prose", cell: k => k.description },
    figure("Files", k => k.files?.files), figure("Size", k => k.files?.bytes, bytes),
    figure("Average", k => k.files?.files ? k.files.bytes / k.files.files : null, bytes),
    figure("Compactions", k => k.compactions?.commits), figure("Files merged", k => k.compactions?.compacted.files),
    figure("Failures", k => k.compactions?.failures),
  ], stores);
  table($("sources"), [
    { name: "Source", style: "prose", cell: k => `${k.id}: ${k.description}` },
    figure("Records", k => k.records), figure("Lag", k => k.lag.records), figure("Unknown keys", k => k.unknownKeys),
    { name: "Their names", style: "prose", cell: k => k.unknownKeyNames?.join(", ") ?? "" },
  ], s.sources);
}

function change(edit) {
  return event => {
    edit(event);
    showPartitions();
  };
}

table($("partitions"), partitionColumns, [], "");
[...$("partitions").tHead.rows[0].cells].forEach((th, i) => {
  const button = element("button", "", th.textContent);
  button.onclick = change(() => Object.assign(view, { column: i, page: 0, descending: view.column === i ? !view.descending : i > 0 }));
  th.replaceChildren(button);
});
$("legend").append(...stages.map(s => element("span", `key ${s.style}`, s.name)));
$("filter").oninput = change(() => view.page = 0);
$("previous").onclick = change(() => view.page--);
$("next").onclick = change(() => view.page++);
$("heat").onclick = change(event => $("filter").value = event.target.dataset.name ?? $("filter").value);
$("login").onsubmit = event => {
  event.preventDefault();
  sessionStorage.setItem("token", $("token").value.trim());
  $("token").value = "";
  poll();
};
$("stop").onclick = async () => {
  if (!confirm(`Stop ${status.job} after the batch in hand?`)) return;
  const response = await request("v1/stop", "POST").catch(() => null);
  if (response?.ok) showState("stopping", []);
  else alert("The job did not take the request to stop.");
};
addEventListener("resize", () => status && !$("main").hidden && showCharts(status));
document.addEventListener("visibilitychange", () => document.hidden || poll());
poll();
