// A card with a line chart. Its figures are the latest, or those under the pointer.

import { age, element } from './format.js';

const FEWEST_STEPS = 60;

function shape(tag, attributes) {
  const made = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

function roundUp(value) {
  const magnitude = 10 ** Math.floor(Math.log10(value));
  return magnitude * [1, 1.5, 2, 3, 5, 7.5, 10].find((step) => step * magnitude >= value);
}

// The unbroken stretches of `values`, as points.
function stretches(values, x, y) {
  const all = [[]];
  values.forEach((value, at) => {
    if (Number.isFinite(value)) all.at(-1).push([x(at), y(value)]);
    else all.push([]);
  });
  return all.filter((points) => points.length > 0);
}

export class Chart {
  #plot = shape('svg', { class: 'plot', viewBox: '0 0 100 100', preserveAspectRatio: 'none', role: 'img' });
  #legend = element('div', 'legend');
  #axis = element('div', 'axis');
  #history = [];
  // From 0 at the left edge to 1 at the right; null while the pointer is elsewhere.
  #pointer = null;

  // Each of `series` is a name, a tone, and a function from a step of the history to a value.
  constructor({ title, format, least, series }) {
    Object.assign(this, { format, least, series });
    this.card = element('section', '', element('h2', '', title), this.#legend, this.#plot, this.#axis);
    this.#plot.setAttribute('aria-label', title);
    this.#plot.onpointermove = (event) => {
      const { left, width } = this.#plot.getBoundingClientRect();
      this.#point((event.clientX - left) / width);
    };
    this.#plot.onpointerleave = () => this.#point(null);
  }

  #point(pointer) {
    this.#pointer = pointer;
    this.draw(this.#history);
  }

  draw(history) {
    this.#history = history;
    const span = Math.max(history.length, FEWEST_STEPS) - 1;
    const last = history.length - 1;
    const ago = Math.round((1 - (this.#pointer ?? 1)) * span);
    const lines = this.series.map(([name, tone, value]) => ({ name, tone, values: history.map(value) }));
    const top = roundUp(Math.max(this.least, ...lines.flatMap((it) => it.values).filter(Number.isFinite)));
    const x = (at) => 100 - (100 * (last - at)) / span;
    const y = (value) => 100 - (100 * value) / top;

    const paths = lines.flatMap(({ tone, values }) =>
      stretches(values, x, y).flatMap((points) => [
        shape('path', { class: `area ${tone}`, d: `M${points[0][0]},100 ${points.join(' ')} V100z` }),
        shape('path', { class: `stroke ${tone}`, d: `M${points.join(' ')} h0` }),
      ]));
    this.#plot.replaceChildren(shape('path', { class: 'grid', d: 'M0 0H100M0 50H100M0 100H100' }), ...paths);
    if (ago > 0) this.#plot.append(shape('path', { class: 'cursor', d: `M${x(last - ago)} 0V100` }));

    this.#legend.replaceChildren(...lines.map(({ name, tone, values }) =>
      element('span', tone, element('b', '', this.format(values[last - ago])), element('small', '', name))));
    const labels = [`${age(span + 1)} ago`, `0 to ${this.format(top)}`, ago > 0 ? `at ${ago} s ago` : 'now'];
    this.#axis.replaceChildren(...labels.map((text) => element('span', '', text)));
  }
}
