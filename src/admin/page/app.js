// Asks for the status every second, and shows it.

import { Chart } from './chart.js';
import { age, count, element, percent, time } from './format.js';

const REPORTS_KEPT = 11;
const BREAKERS = { closed: ['green', 'healthy'], recovering: ['amber', 'recovering'], open: ['red', 'breaker open'] };

const share = (answered, reads) => (reads > 0 ? Math.min(1, answered / reads) : null);

const charts = [
  { title: 'Traffic', format: count, least: 10, series: [
    ['requests/s', 'blue', (step) => step.requests],
    ['mapped reads/s', 'violet', (step) => step.reads]] },
  { title: 'Hit rate', format: percent, least: 1, series: [
    ['answered without a load', 'green', (step) => share(step.answered, step.reads)]] },
  { title: 'Database queries', format: count, least: 10, series: [
    ['saved/s', 'green', (step) => Math.max(0, step.reads - step.queries - step.failed - step.refused)],
    ['made/s', 'amber', (step) => step.queries]] },
  { title: 'Latency', format: time, least: 1e-3, series: [
    ['median', 'blue', (step) => step.p50],
    ['p99', 'violet', (step) => step.p99]] },
  { title: 'Binlog lag', format: time, least: 0.01, series: [
    ['behind the database', 'blue', (step) => step.lag]] },
  { title: 'Load errors', format: count, least: 10, series: [
    ['failed/s', 'red', (step) => step.failed],
    ['refused/s', 'amber', (step) => step.refused]] },
].map((description) => new Chart(description));

const fill = (id, ...children) => document.getElementById(id).replaceChildren(...children);
const pill = (tone, text) => element('span', `pill ${tone}`, text);
const code = (text) => element('code', '', text);

function withBar(text, tone, fraction) {
  const filled = element('i');
  filled.style.width = `${100 * (fraction ?? 0)}%`;
  return element('span', '', text, element('span', `bar ${tone}`, filled));
}

function table(id, headings, rows, whenEmpty) {
  const row = (tag, cells) => element('tr', '', ...cells.map((cell) => element(tag, '', cell)));
  if (rows.length === 0) return fill(id, row('td', [element('span', 'empty', whenEmpty)]));
  fill(id, row('th', headings), ...rows.map((cells) => row('td', cells)));
}

function mappingRow(mapping, earlier, seconds) {
  const gain = (figure) => figure(mapping) - (earlier ? figure(earlier) : 0);
  const sum = (...names) => (it) => names.reduce((total, name) => total + it.counts[name], 0);
  const reads = sum('hits', 'misses', 'bloom_rejections');
  const hitRate = share(gain(sum('hits', 'null_hits', 'bloom_rejections')), gain(reads));
  const errors = gain(sum('failed_loads', 'refused_loads'));
  const state = mapping.paused ? ['amber', 'paused'] : BREAKERS[mapping.breaker] ?? ['grey', 'guarding'];
  return [
    code(mapping.key),
    pill(...state),
    count(gain(reads) / seconds),
    withBar(percent(hitRate), hitRate >= 0.9 ? 'green' : 'amber', hitRate),
    count(gain(sum('queries')) / seconds),
    count(gain(sum('loaded_keys')) / gain(sum('queries'))),
    time(gain((it) => it.load_seconds) / gain((it) => it.batches)),
    element('span', errors > 0 ? 'red' : '', count(errors / seconds)),
    count(reads(mapping)),
    count(mapping.counts.queries),
  ];
}

function serverRows({ nodes, database, totals }) {
  const server = (name, note) => element('span', '', code(name), element('small', '', note));
  const rows = nodes.map(({ address, role, round_trip }) =>
    [server(address, `Redis ${role}`), time(round_trip), round_trip === null ? pill('red', 'down') : pill('green', 'up')]);
  if (!database) return rows;
  const { connections_in_use, max_connections, queued, breaker, follows_binlog } = database;
  const follower = totals.following ? 'this proxy follows the binlog' : 'this proxy is not the follower';
  const note = `${connections_in_use} of ${max_connections} connections busy, ${count(queued)} queued; `;
  return [...rows, [server('database', note + (follows_binlog ? follower : 'binlog not followed')), '', pill(...BREAKERS[breaker])]];
}

function problems({ phase, nodes, mappings, database, totals }) {
  const names = (wanted) => mappings.filter(wanted).map((it) => it.key).join(', ');
  const down = nodes.filter((it) => it.round_trip === null).map((it) => it.address).join(', ');
  const [open, paused] = [names((it) => it.breaker === 'open'), names((it) => it.paused)];
  const isLagging = database?.follows_binlog && totals.binlog_lag_ms >= 5000;
  return [
    phase === 'starting' && ['red', 'Redis has not answered yet.'],
    phase === 'draining' && ['amber', 'This proxy is shutting down.'],
    down && ['red', `Redis does not answer at ${down}.`],
    open && ['red', `The circuit breaker is open, so misses are refused: ${open}`],
    paused && ['amber', `Loads are paused until LEVEE RESUME: ${paused}`],
    isLagging && ['red', `Invalidation is ${time(totals.binlog_lag_ms / 1e3)} behind the database.`],
  ].filter(Boolean);
}

function showVerdict(found, good) {
  fill('problems', ...found.map(([tone, text]) => element('li', tone, text)));
  fill('verdict', found.length > 0 ? pill(found[0][0], 'needs attention') : pill('green', good));
  document.title = `${found.length > 0 ? '⚠ ' : ''}Levee on ${location.host}`;
}

// `earlier` is missing on the first showing, when rates are those since the start.
function show(report, earlier) {
  showVerdict(problems(report), report.phase);
  fill('facts', `${count(report.totals.clients)} clients · up ${age(report.uptime)} · version ${report.version}`);
  const isFollowed = report.database?.follows_binlog;
  const history = report.history.map((step) => (isFollowed ? step : { ...step, lag: null }));
  charts.forEach((chart) => chart.draw(history));

  const seconds = report.uptime - (earlier?.uptime ?? 0);
  fill('window', `over the last ${age(Math.max(1, Math.round(seconds)))}; totals since the start`);
  const before = new Map(earlier?.mappings.map((it) => [it.key, it]));
  table('mappings',
    ['Pattern', 'State', 'Reads/s', 'Hit rate', 'Queries/s', 'Keys per query', 'Load time', 'Errors/s', 'Total reads', 'Total queries'],
    report.mappings.map((it) => mappingRow(it, before.get(it.key), seconds)),
    'None: every command goes to Redis as it is.');
  table('hot-keys', ['Key', 'Reads/s'],
    report.hot_keys.map(([key, rate]) => [code(key), withBar(count(rate), 'violet', rate / report.hot_keys[0][1])]),
    'Nothing has been read lately.');
  table('failing-keys', ['Key', 'Failures', 'Last'],
    report.failing_keys.map((it) =>
      [element('span', '', code(it.key), element('small', '', it.error)), count(it.failures), `${age(it.seconds_ago)} ago`]),
    'None.');
  table('servers', ['Server', 'Round trip', 'State'], serverRows(report), 'None is known yet.');
}

async function poll(recent) {
  try {
    // Not a relative URL, which fetch refuses if the page's own has a login in it.
    const url = new URL('status.json', location.origin + location.pathname);
    const response = await fetch(url);
    if (!response.ok) throw new Error(await response.text());
    const report = await response.json();
    recent = [...recent.filter((it) => it.uptime < report.uptime), report].slice(-REPORTS_KEPT);
    show(report, recent.length > 1 ? recent[0] : undefined);
  } catch (error) {
    recent = [];
    showVerdict([['red', `Levee does not answer, so these figures are old. ${error.message}`]]);
  }
  document.body.classList.toggle('stale', recent.length === 0);
  setTimeout(poll, 1000, recent);
}

fill('charts', ...charts.map((chart) => chart.card));
poll([]);
