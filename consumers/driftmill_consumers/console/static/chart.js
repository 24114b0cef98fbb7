// A line chart over the stream's records, with axes, marks for events, and a reading under the pointer.

import { fill, h, svg } from "./dom.js";
import { compact, count, moment } from "./format.js";

const MARGIN = { left: 52, right: 14, top: 16, bottom: 40 };

function roundStep(span, wanted) {
  const power = 10 ** Math.floor(Math.log10(span / wanted));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= span / wanted);
}

function ticks(low, high, step) {
  const first = Math.ceil(low / step - 1e-9);
  return Array.from(
    { length: Math.floor(high / step + 1e-9) - first + 1 },
    (_, place) => (first + place) * step || 0,
  );
}

function path(xs, ys, x, y) {
  const move = (place) => (ys[place - 1] == null ? "M" : "L");
  return ys
    .map((value, place) => (value == null ? "" : `${move(place)}${x(xs[place])},${y(value)}`))
    .join("");
}

/**
 * Each of `series` has a name, a style, and lists of equal length: `records`, `values` and `times`.
 * Each of `marks` has a `record` and a `text`. `range` is what the y axis may span at most.
 */
export function chart(options) {
  const plot = h(".plot");
  plot.style.height = `${options.height}px`;
  const observer = new ResizeObserver(() => {
    if (!plot.isConnected) observer.disconnect();
    else if (plot.clientWidth) fill(plot, draw(options, plot.clientWidth));
  });
  observer.observe(plot);
  const key = (each) => h("span", h(`i.${each.style}`), each.name);
  const keys = [
    ...options.series,
    ...(options.marks?.length ? [{ name: "drift alarm", style: "alarm" }] : []),
  ];
  return h("figure", h("figcaption", keys.map(key)), plot);
}

function draw(
  { title, series, marks = [], height, format, tick = format, range = [-Infinity, Infinity], least },
  width,
) {
  const values = series.flatMap((each) => each.values).filter((value) => value != null);
  const within = (value) => Math.min(Math.max(value, range[0]), range[1]);
  const [smallest, largest] = [within(Math.min(...values)), within(Math.max(...values))];
  const step = roundStep(Math.max(largest - smallest, least), height / 45);
  const high = within(Math.ceil(largest / step) * step);
  const low = Math.min(within(Math.floor(smallest / step) * step), high - step);
  const first = Math.min(...series.map((each) => each.records[0]));
  const last = Math.max(...series.map((each) => each.records.at(-1)));
  const [left, right, top, bottom] = [MARGIN.left, width - MARGIN.right, MARGIN.top, height - MARGIN.bottom];
  const x = (record) => left + ((right - left) * (record - first)) / (last - first);
  const y = (value) => bottom - ((bottom - top) * (within(value) - low)) / (high - low);

  const rule = (style, x1, y1, x2, y2) => svg(`line.${style}`, { x1, y1, x2, y2 });
  const label = (text, at, level, anchor) => svg("text", { x: at, y: level, "text-anchor": anchor }, text);
  const mark = ({ record, text }) => [
    rule("alarm", x(record), top, x(record), bottom),
    svg("path.flag", { d: `M${x(record) - 6},${top - 10}h12l-6,10z` }, svg("title", text)),
  ];
  const cursor = svg("g");
  const reading = h(".reading", { hidden: true });
  const { records, times } = series[0];
  let place = records.length - 1;

  function read(wanted) {
    place = Math.min(Math.max(wanted, 0), records.length - 1);
    const at = x(records[place]);
    const value = (each) =>
      each.values[
        Math.max(
          each.records.findLastIndex((record) => record <= records[place]),
          0,
        )
      ];
    const line = (each) => h("div", h(`i.${each.style}`), each.name, h("b", format(value(each))));
    fill(cursor, rule("axis", at, top, at, bottom));
    fill(reading, h("small", `Record ${count(records[place])} at ${moment(times[place])}`), series.map(line));
    reading.hidden = false;
    reading.style.left = `${Math.max(at > width / 2 ? at - reading.offsetWidth - 12 : at + 12, 0)}px`;
  }
  const hide = () => ((reading.hidden = true), fill(cursor));
  const onpointermove = (event) => {
    const at = event.clientX - picture.getBoundingClientRect().left;
    read(records.findLastIndex((record) => x(record) <= at));
  };
  const onkeydown = ({ key }) => key.startsWith("Arrow") && read(place + (key === "ArrowLeft" ? -2 : 2));

  const picture = svg(
    "svg",
    { width, height, role: "img", "aria-label": title, tabindex: 0 },
    { onpointermove, onkeydown, onpointerleave: hide, onblur: hide },
    ticks(low, high, step).map((value) => [
      rule("grid", left, y(value), right, y(value)),
      label(tick(value), left - 8, y(value) + 4, "end"),
    ]),
    ticks(first, last, Math.max(roundStep(last - first, width / 110), 1)).map((record) => [
      rule("axis", x(record), bottom, x(record), bottom + 4),
      label(compact(record), x(record), bottom + 18, "middle"),
    ]),
    rule("axis", left, bottom, right, bottom),
    label(
      `Records, from ${moment(times[0])} to ${moment(times.at(-1))}`,
      (left + right) / 2,
      height - 3,
      "middle",
    ),
    marks.filter(({ record }) => first <= record && record <= last).map(mark),
    series
      .toReversed()
      .map((each) => svg(`path.line.${each.style}`, { d: path(each.records, each.values, x, y) })),
    cursor,
  );
  return [picture, reading];
}
