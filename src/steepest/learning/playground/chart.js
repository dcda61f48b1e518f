// A pair of axes, with shading on a canvas and marks in SVG. All text is set as text, never as HTML.
import { shortened, shown } from "./format.js";

const MARGIN = { left: 56, right: 10, top: 8, bottom: 38 };
const CELLS = 44; // A shading is worked out on a grid of this many cells each way.

export const blend = (from, to, share) => from.map((value, c) => value + share * (to[c] - value));

/** Keeps the start of a long series whole, since most happens there, and a share of the rest. */
export function thinned(values, most) {
  const stride = Math.ceil(values.length / most);
  return values.filter((_, k) => k < most / 2 || k % stride === 0 || k === values.length - 1);
}

/** Writes a tick in few characters, but with enough digits to tell it from the next. */
function brief(tick) {
  const [size, suffix] = [[1e9, "G"], [1e6, "M"], [1e3, "k"]].find(([least]) => Math.abs(tick) >= least) ?? [];
  return Math.abs(tick) >= 1e4 && Math.abs(tick) < 1e12 ? shown(tick / size, 10) + suffix : shown(tick, 10);
}

/** Gives the range of some values, with room at both ends. */
export function rangeOf(values, room = 0.12) {
  const [low, high] = [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))];
  const margin = room * (high - low) || Math.abs(high) / 2 || 1;
  return [low - margin, high + margin];
}

function ticksIn([low, high]) {
  const unit = 10 ** Math.floor(Math.log10((high - low) / 4));
  const gap = unit * [1, 2, 5, 10].find((size) => (high - low) / (unit * size) <= 6);
  const first = Math.ceil(low / gap);
  return Array.from({ length: 7 }, (_, k) => (first + k) * gap).filter((tick) => tick <= high);
}

function svg(parent, tag, attributes, text = "") {
  const mark = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) mark.setAttribute(name, value);
  mark.textContent = text;
  return parent.appendChild(mark);
}

export class Chart {
  constructor(element) {
    this.element = element;
    this.canvas = element.querySelector("canvas");
    this.svg = element.querySelector("svg");
  }

  measure() {
    this.width = Math.max(10, this.element.clientWidth - MARGIN.left - MARGIN.right);
    this.height = Math.max(10, this.element.clientHeight - MARGIN.top - MARGIN.bottom);
  }

  /** Clears the chart. An axis has a `range` and a `title`, and may have its own `ticks` and `label`. */
  begin(across, up) {
    this.across = across.range;
    this.up = up.range;
    this.measure();
    const { width, height } = this;
    this.svg.replaceChildren();
    const outer = svg(this.svg, "g", { transform: `translate(${MARGIN.left} ${MARGIN.top})` });
    const text = (x, y, anchor, words, more) => svg(outer, "text", { x, y, "text-anchor": anchor, ...more }, words);
    for (const tick of across.ticks ?? ticksIn(across.range)) {
      svg(outer, "path", { d: `M${this.x(tick)} 0V${height}`, class: "grid" });
      text(this.x(tick), height + 15, "middle", brief(across.label?.(tick) ?? tick));
    }
    for (const tick of up.ticks ?? ticksIn(up.range)) {
      svg(outer, "path", { d: `M0 ${this.y(tick)}H${width}`, class: "grid" });
      text(-5, this.y(tick) + 4, "end", brief(up.label?.(tick) ?? tick));
    }
    text(width / 2, height + 33, "middle", shortened(across.title, 45), { class: "title" });
    text(-height / 2, -45, "middle", shortened(up.title, 36), { class: "title", transform: "rotate(-90)" });
    svg(outer, "rect", { width, height, class: "frame" });
    this.inner = svg(outer, "svg", { width, height, style: `width:${width}px;height:${height}px` });
    Object.assign(this.canvas, { width, height });
    Object.assign(this.canvas.style, { left: `${MARGIN.left}px`, top: `${MARGIN.top}px` });
  }

  x(value) {
    return limited((this.width * (value - this.across[0])) / (this.across[1] - this.across[0]));
  }

  y(value) {
    return limited((this.height * (this.up[1] - value)) / (this.up[1] - this.up[0]));
  }

  /** Gives the values at a share of the way across, and of the way up. */
  valuesAt(across, up) {
    const between = ([low, high], share) => low + share * (high - low);
    return [between(this.across, across), between(this.up, up)];
  }

  valuesUnder(event) {
    const box = this.canvas.getBoundingClientRect();
    const inside = (share) => Math.min(1, Math.max(0, share));
    return this.valuesAt(inside((event.clientX - box.left) / box.width), inside((box.bottom - event.clientY) / box.height));
  }

  pixelsBetween([x, y], [otherX, otherY]) {
    return Math.hypot(this.x(x) - this.x(otherX), this.y(y) - this.y(otherY));
  }

  line(points, style) {
    const d = points.map(([x, y], k) => `${k ? "L" : "M"}${this.x(x).toFixed(1)} ${this.y(y).toFixed(1)}`);
    svg(this.inner, "path", { d: d.join(""), class: style });
  }

  dot([x, y], radius, style) {
    svg(this.inner, "circle", { cx: this.x(x), cy: this.y(y), r: radius, class: style });
  }

  triangle([x, y], style) {
    svg(this.inner, "path", { d: `M${this.x(x)} ${this.y(y) - 6.5}l6 11h-12z`, class: style });
  }

  /** Gives the values of a function on a grid, by rows from the top. */
  grid(at) {
    const steps = Array.from({ length: CELLS + 1 }, (_, k) => k / CELLS);
    return steps.map((down) => steps.map((across) => at(...this.valuesAt(across, 1 - down))));
  }

  /** Gives the red, green and blue of one of the theme's colours, which the canvas cannot take by name. */
  colour(name) {
    const hex = window.getComputedStyle(this.element).getPropertyValue(`--${name}`).trim();
    return [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
  }

  /** Colours each pixel by its value. Each of the `edges` is a line, drawn where its `distance` is zero. */
  shade(grid, colourOf, edges) {
    const { width, height } = this;
    const context = this.canvas.getContext("2d");
    const image = context.createImageData(width, height);
    for (let row = 0; row < height; row++) {
      const down = (CELLS * row) / height;
      const [above, below, lower] = [grid[Math.floor(down)], grid[Math.floor(down) + 1], down % 1];
      for (let column = 0; column < width; column++) {
        const along = (CELLS * column) / width;
        const [k, right] = [Math.floor(along), along % 1];
        const top = above[k] + right * (above[k + 1] - above[k]);
        const bottom = below[k] + right * (below[k + 1] - below[k]);
        const value = top + lower * (bottom - top);
        const sideways = (1 - lower) * (above[k + 1] - above[k]) + lower * (below[k + 1] - below[k]);
        const perPixel = CELLS * Math.sqrt((sideways / width) ** 2 + ((bottom - top) / height) ** 2);
        let colour = colourOf(value);
        for (const edge of edges) {
          const ink = edge.width - edge.distance(value) / perPixel;
          if (ink > 0) colour = blend(colour, edge.colour, Math.min(1, ink));
        }
        const at = 4 * (row * width + column);
        for (let c = 0; c < 3; c++) image.data[at + c] = colour[c];
        image.data[at + 3] = 255;
      }
    }
    context.putImageData(image, 0, 0);
  }
}

/** Browsers fail to draw a mark that is very far off the chart. */
function limited(pixels) {
  return Math.min(1e5, Math.max(-1e5, pixels || 0));
}
