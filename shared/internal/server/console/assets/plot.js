// A plot over time, drawn by uPlot, that can be read and clicked with the mouse or the keyboard.

import { h } from "./dom.js";
import { DAY_MS, HOUR_MS, MINUTE_MS, timestamp } from "./format.js";
import { name } from "./parts.js";
import { Component, createElement, createRef } from "./preact.js";

const HEIGHT = 170;
const DARK = matchMedia("(prefers-color-scheme: dark)");
const COUNT_TICKS = Array.from({ length: 12 }, (_, power) => [1, 2, 5].map((n) => n * 10 ** power)).flat();
const SIXTIETHS = [1, 2, 5, 10, 15, 30];
const DURATION_TICKS = [
  ...COUNT_TICKS.slice(0, 9),
  ...[1000, MINUTE_MS].flatMap((unit) => SIXTIETHS.map((n) => n * unit)),
  ...[1, 2, 6, 12, 24, 48, 240, 2400].map((hours) => hours * HOUR_MS),
];

// Statistics can be this far behind.
const LAG_MS = 2 * MINUTE_MS;

const isUnfinished = (start, stepMS) => start + stepMS > Date.now() - LAG_MS;

const shortTime = (ms) => `${timestamp(ms).slice(5, 10)} ${timestamp(ms).slice(11, 16)}`;

class Plot extends Component {
  #frame = createRef();
  #root = createRef();
  #chart;
  #drawn;
  #resizes = new ResizeObserver(() => this.#chart.setSize(this.#size()));
  #recolour = () => this.#chart.redraw(false, true);

  #size = () => ({ width: this.#frame.current.clientWidth, height: HEIGHT });

  // A canvas knows nothing of style sheets, so colours are read from the elements that have them.
  #colour = (selector, property = "color") => getComputedStyle(this.#root.current.querySelector(selector))[property];

  componentDidMount() {
    this.componentDidUpdate();
    this.#resizes.observe(this.#frame.current);
    DARK.addEventListener("change", this.#recolour);
  }

  componentDidUpdate() {
    const { starts, series } = this.props;
    const data = [starts, ...series.map(({ values }) => values)];
    const next = { labels: JSON.stringify(series.map(({ label }) => label)), data: JSON.stringify(data) };
    if (next.labels !== this.#drawn?.labels) {
      this.#chart?.destroy();
      this.#chart = new uPlot(this.#options(), data, this.#frame.current);
    } else if (next.data !== this.#drawn.data) {
      this.#chart.setData(data);
    }
    this.#drawn = next;
  }

  componentWillUnmount() {
    DARK.removeEventListener("change", this.#recolour);
    this.#resizes.disconnect();
    this.#chart.destroy();
  }

  // The latest intervals are not fully counted yet, and their dip must not look like an outage.
  #shadeUnfinished(chart) {
    const { starts, stepMS } = this.props;
    const first = starts.find((start) => isUnfinished(start, stepMS));
    if (first === undefined) return;
    const { ctx, bbox } = chart;
    const left = chart.valToPos(first - stepMS / 2, "x", true);
    ctx.save();
    ctx.fillStyle = this.#colour("figcaption");
    ctx.globalAlpha = 0.15;
    ctx.fillRect(left, bbox.top, bbox.left + bbox.width - left, bbox.height);
    ctx.restore();
  }

  #options() {
    const { series, durations, tick } = this.props;
    const grid = { stroke: () => this.#colour("figcaption", "borderTopColor"), width: 1 };
    const axis = { stroke: () => this.#colour("figcaption"), font: "11px system-ui, sans-serif", ticks: { show: false }, grid };
    const times = (_, ticks) => ticks.map((ms) => (ms % DAY_MS === 0 ? shortTime(ms).slice(0, 5) : shortTime(ms).slice(6)));
    const line = ({ bars }, i) => {
      const stroke = () => this.#colour(`li:nth-child(${i + 1}) i`, "backgroundColor");
      if (bars) return { fill: stroke, width: 0, paths: uPlot.paths.bars({ size: [0.8, 24, 2] }), points: { show: false } };
      // A measurement between two gaps has no line, so it gets a dot.
      const alone = (chart) =>
        chart.data[i + 1].flatMap((y, at, all) => (y !== null && (all[at - 1] ?? all[at + 1] ?? null) === null ? at : []));
      return { stroke, width: 1.6, points: { show: false, filter: alone, size: 5, fill: stroke } };
    };
    return {
      ...this.#size(),
      ms: 1,
      tzDate: (ms) => uPlot.tzDate(new Date(ms), "Etc/UTC"),
      padding: [10, 18, 0, 0],
      legend: { show: false },
      series: [{}, ...series.map(line)],
      scales: {
        x: { range: (_, first, last) => [first - this.props.stepMS / 2, last + this.props.stepMS / 2] },
        y: { range: (_chart, _min, max) => [0, Math.max(max ?? 0, 4) * 1.08] },
      },
      axes: [
        { ...axis, values: times, space: 64, size: 26, grid: { show: false } },
        { ...axis, values: (_, ticks) => ticks.map(tick), incrs: durations ? DURATION_TICKS : COUNT_TICKS, size: 56 },
      ],
      cursor: { y: false, drag: { x: true, y: false, setScale: false, dist: 8 }, points: { show: false } },
      hooks: {
        draw: [(chart) => this.#shadeUnfinished(chart)],
        setCursor: [({ cursor }) => this.setState({ at: cursor.idx ?? undefined })],
        setSelect: [(chart) => this.#zoom(chart)],
        // uPlot keeps the click that ends a drag from getting here.
        ready: [(chart) => chart.over.addEventListener("click", (event) => this.props.open(chart.posToIdx(event.offsetX)))],
      },
    };
  }

  #zoom(chart) {
    const { left, width } = chart.select;
    this.props.zoom(chart.posToIdx(left), chart.posToIdx(left + width));
    chart.setSelect({ width: 0, height: 0 }, false);
  }

  #onKeyDown = (event) => {
    const { starts, open } = this.props;
    const last = starts.length - 1;
    const at = this.state.at ?? last;
    if (event.key === "Enter") open(at);
    const to = { ArrowLeft: at - 1, ArrowRight: at + 1, PageUp: at + 10, PageDown: at - 10, Home: 0, End: last }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    this.#chart.setCursor({ left: this.#chart.valToPos(starts[Math.min(Math.max(to, 0), last)], "x"), top: 1 });
  };

  render({ title, starts, stepMS, series, format }, { at }) {
    const pointed = starts[at] !== undefined;
    const value = ({ values, total }) => {
      const n = pointed ? values[at] : total;
      return n === null ? "–" : format(n);
    };
    const time = pointed ? `${shortTime(starts[at])} UTC${isUnfinished(starts[at], stepMS) ? ", so far" : ""}` : "Times in UTC";
    const slider = {
      ref: this.#frame,
      tabindex: 0,
      role: "slider",
      "aria-label": `${title} over time`,
      "aria-valuemin": 0,
      "aria-valuemax": starts.length - 1,
      "aria-valuenow": at ?? starts.length - 1,
      "aria-valuetext": [time, ...series.map((one) => `${one.label} ${value(one)}`)].join(", "),
      onKeyDown: this.#onKeyDown,
      onBlur: () => this.#chart.setCursor({ left: -10, top: -10 }),
    };
    const entry = (one) => h(`li.${one.colour}`, h("i"), name(one.label), h("strong", value(one)));
    return h("figure.plot", { ref: this.#root }, h("div", slider), h("figcaption", h("ul.legend", series.map(entry)), h("span", time)));
  }
}

/**
 * Describes a plot. starts holds when each interval of stepMS begins. Each series has a label, a colour class, a value
 * or null for each interval, a total, and bars if it is no line. format and tick spell a value in the legend and on the axis.
 * open(i) is called for a click on an interval, and zoom(first, last) for a drag across several.
 */
export const plot = (properties) => createElement(Plot, properties);
