// A chart of stacked bars.  It is made of HTML boxes, so its text keeps its size on any screen.

import { h } from "../lib/dom.js";
import { compact, number } from "../lib/format.js";

const MOST_LABELS = 5;

const sum = (values) => values.reduce((total, value) => total + value, 0);

// The least of 1, 2, 5, 10, 20 and so on with which four steps cover the span.
function stepFor(span) {
  const power = 10 ** Math.floor(Math.log10(Math.max(span / 4, 1)));

  return [1, 2, 5, 10].map((n) => n * power).find((step) => 4 * step >= span);
}

// Values below zero, such as refunds, are stacked downward.
function scaleOf(bars) {
  const extent = (sign) =>
    Math.max(0, ...bars.map(({ values }) => sum(values.map((n) => Math.max(sign * n, 0)))));
  const step = stepFor(extent(1) + extent(-1));
  const top = Math.max(Math.ceil(extent(1) / step), 1) * step;
  const bottom = -Math.ceil(extent(-1) / step) * step;
  const ticks = Array.from({ length: (top - bottom) / step + 1 }, (_, i) => bottom + i * step);

  return {
    ticks,
    at: (n) => (n - bottom) / (top - bottom),
    height: (n) => Math.abs(n) / (top - bottom),
  };
}

function segments(values, series, scale) {
  let [up, down] = [0, 0];

  return values.map((n, index) => {
    const base = n > 0 ? (up += n) - n : (down += n);

    return n !== 0 && h("i", {
      class: series[index].colour, vars: { at: scale.at(base), height: scale.height(n) },
    });
  });
}

function tooltip({ title, values }, series) {
  return h("div.tooltip", h("strong", title), series.map(({ name, colour }, index) =>
    (values[index] !== 0 || series.length === 1)
      && h("p", h("span.swatch", { class: colour }, name), h("b", number(values[index])))));
}

// The chart is one stop for Tab, and the arrow keys go from bar to bar.
function moveFocus(event) {
  const bar = event.target;
  const next = {
    ArrowLeft: bar.previousElementSibling,
    ArrowRight: bar.nextElementSibling,
    Home: bar.parentElement.firstElementChild,
    End: bar.parentElement.lastElementChild,
  }[event.key];

  if (next) {
    event.preventDefault();
    next.focus();
  }
}

/**
 *   series   each is { name, colour }.  The colour is a tone, "other", or "series-1" to "series-6"
 *   bars     each is { label, title, values }, with a value for each series
 */
export function barChart(name, series, bars) {
  const scale = scaleOf(bars);
  const labelEvery = Math.ceil(bars.length / MOST_LABELS);
  const describe = (bar, index) => h("div.bar", {
    key: bar.title,
    class: index >= bars.length / 2 && "right",
    role: "img",
    tabindex: index === bars.length - 1 ? 0 : -1,
    "aria-label": `${bar.title}: `
      + series.map((one, i) => `${one.name} ${number(bar.values[i])}`).join(", "),
  },
  segments(bar.values, series, scale),
  index % labelEvery === Math.floor((labelEvery - 1) / 2) && h("span.label", bar.label),
  tooltip(bar, series));

  return h("figure.chart", { "aria-label": name },
    h("div.plot",
      scale.ticks.map((n) => h("span.tick", { "aria-hidden": "true", vars: { at: scale.at(n) } },
        h("span", compact(n)))),
      h("div.bars", { onkeydown: moveFocus }, bars.map(describe))),
    series.length > 1 && h("figcaption",
      series.map((one) => h("span.swatch", { class: one.colour }, one.name))));
}
