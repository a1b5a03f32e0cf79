// Draws each map from the facts that maps.py gives, and says which element is pointed at.
"use strict";

const ARRAYS = {
  uint8: Uint8Array, int8: Int8Array, uint16: Uint16Array, int16: Int16Array,
  uint32: Uint32Array, int32: Int32Array, uint64: BigUint64Array, int64: BigInt64Array,
  float32: Float32Array, float64: Float64Array,
};
const RAMPS = {
  rising: [[10, 10, 60], [120, 30, 110], [230, 90, 50], [255, 240, 150]],
  diverging: [[20, 70, 140], [120, 170, 210], [245, 245, 245], [235, 150, 110], [165, 20, 40]],
};
const NOT_FINITE = [0, 230, 0, 255];
const SIZE = 480; // pixels, that a map's longer side aims at
const LARGEST_CELL = 14;

/** The sampled elements, as cells. Planes lie side by side, with one empty cell between them. */
class Grid {
  constructor(facts) {
    Object.assign(this, facts);
    const bytes = Uint8Array.from(atob(facts.data), (char) => char.charCodeAt(0));
    this.numbers = new ARRAYS[facts.type](bytes.buffer);
    this.count = facts.dims.reduce((product, dim) => product * dim, 1);
    this.numbersEach = this.numbers.length / this.count;
    const planes = Math.ceil(this.count / (this.rows * this.columns));
    this.across = Math.min(planes, Math.ceil(Math.sqrt((2 * planes * this.rows) / this.columns)));
    this.width = this.across * (this.columns + 1) - 1;
    this.height = Math.ceil(planes / this.across) * (this.rows + 1) - 1;
  }

  placeOf(cell) {
    const plane = Math.floor(cell / (this.rows * this.columns));
    const row = Math.floor(cell / this.columns) % this.rows;
    return {
      x: (plane % this.across) * (this.columns + 1) + (cell % this.columns),
      y: Math.floor(plane / this.across) * (this.rows + 1) + row,
    };
  }

  /** The cell at a place, or undefined in a gap. */
  cellAt(x, y) {
    const column = x % (this.columns + 1);
    const row = y % (this.rows + 1);
    const plane = Math.floor(y / (this.rows + 1)) * this.across + Math.floor(x / (this.columns + 1));
    const cell = (plane * this.rows + row) * this.columns + column;
    const isInside = x >= 0 && y >= 0 && x < this.width && column < this.columns && row < this.rows;
    return isInside && cell < this.count ? cell : undefined;
  }

  numbersOf(cell) {
    return Array.from(this.numbers.subarray(cell * this.numbersEach, (cell + 1) * this.numbersEach));
  }

  colourOf(cell) {
    const numbers = this.numbersOf(cell).map(Number);
    if (cell in this.marks || !numbers.every(Number.isFinite)) return NOT_FINITE;
    if (this.kind !== "picture") {
      return blend(RAMPS[this.kind], this.levelOf(this.isComplex ? Math.hypot(...numbers) : numbers[0]));
    }
    const [red, green = red, blue = red, alpha = 255] = numbers.map((number) => 255 * this.levelOf(number));
    return [red, green, blue, alpha];
  }

  /** From 0 to 1. Halves keep the span of two large doubles finite. */
  levelOf(number) {
    const level = (number / 2 - this.low / 2) / (this.high / 2 - this.low / 2 || 1);
    return Math.min(1, Math.max(0, level));
  }

  /** The element's index in the whole tensor, and its exact value. */
  describe(cell) {
    if (cell in this.marks) return `[${this.marks[cell][0].join(", ")}] = ${this.marks[cell][1]}`;
    const index = [];
    let rest = cell;
    for (let axis = this.dims.length - 1; axis >= 0; axis--) {
      index.unshift((rest % this.dims[axis]) * this.strides[axis]);
      rest = Math.floor(rest / this.dims[axis]);
    }
    if (this.channelAxis !== null) index.splice(this.channelAxis, 0, ":");
    const words = this.numbersOf(cell).map((number) => this.spell(number));
    return `[${index.join(", ")}] = ${words.length > 1 ? `(${words.join(", ")})` : words[0]}`;
  }

  spell(number) {
    if (this.isBool) return number ? "True" : "False";
    if (Object.is(number, -0)) return "-0";
    if (this.type === "float32" && Number.isFinite(number)) return String(shortest(number));
    return String(number).replace("Infinity", "inf").replace("NaN", "nan");
  }
}

/** The number of the fewest digits that is the same float32. */
function shortest(number) {
  for (let digits = 1; digits < 9; digits++) {
    const short = Number(number.toPrecision(digits));
    if (Math.fround(short) === number && (short === number || !Number.isInteger(number))) return short;
  }
  return Number(number.toPrecision(9));
}

function blend(stops, level) {
  const at = Math.min(Math.floor(level * (stops.length - 1)), stops.length - 2);
  const share = level * (stops.length - 1) - at;
  return [...stops[at].map((from, channel) => from + share * (stops[at + 1][channel] - from)), 255];
}

function draw(canvas, grid) {
  const pixels = new ImageData(grid.width, grid.height);
  for (let cell = 0; cell < grid.count; cell++) {
    const { x, y } = grid.placeOf(cell);
    pixels.data.set(grid.colourOf(cell), 4 * (y * grid.width + x));
  }
  canvas.width = grid.width;
  canvas.height = grid.height;
  canvas.getContext("2d").putImageData(pixels, 0, 0);
  const cellSize = Math.round(SIZE / Math.max(grid.width / 2, grid.height));
  canvas.style.width = `${grid.width * Math.min(LARGEST_CELL, Math.max(2, cellSize))}px`;
}

/** Lets a pointer or the arrow keys choose a cell. With the keys, it starts at the first NaN or infinity. */
function listen(canvas, grid) {
  const readout = canvas.parentElement.querySelector("output");
  const cursor = Object.assign(document.createElement("div"), { className: "cursor", hidden: true });
  canvas.after(cursor);
  let current;

  function choose(cell) {
    if (cell === undefined) return;
    current = cell;
    const { x, y } = grid.placeOf(cell);
    const size = canvas.getBoundingClientRect().width / grid.width;
    cursor.style.cssText = `left:${x * size}px;top:${y * size}px;width:${size}px;height:${size}px`;
    cursor.hidden = false;
    readout.textContent = grid.describe(cell);
    readout.className = "is-set";
  }

  function point(event) {
    const box = canvas.getBoundingClientRect();
    const x = Math.floor(((event.clientX - box.left) / box.width) * grid.width);
    const y = Math.floor(((event.clientY - box.top) / box.height) * grid.height);
    choose(grid.cellAt(x, y));
  }

  function move(event) {
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -grid.columns, ArrowDown: grid.columns }[event.key];
    if (step === undefined) return;
    event.preventDefault();
    if (current + step >= 0 && current + step < grid.count) choose(current + step);
  }

  function firstNotFinite() {
    for (let cell = 0; cell < grid.count; cell++) {
      if (grid.colourOf(cell) === NOT_FINITE) return cell;
    }
    return undefined;
  }

  canvas.addEventListener("pointermove", point);
  canvas.addEventListener("pointerdown", point);
  canvas.addEventListener("keydown", move);
  canvas.addEventListener("focus", () => choose(current ?? firstNotFinite() ?? 0));
  choose(firstNotFinite());
}

// A map is drawn when it first comes near the screen, so that a page of hundreds opens at once.
const watcher = new IntersectionObserver((entries) => {
  for (const { target: canvas } of entries.filter((entry) => entry.isIntersecting)) {
    watcher.unobserve(canvas);
    const grid = new Grid(JSON.parse(canvas.dataset.map));
    draw(canvas, grid);
    listen(canvas, grid);
  }
}, { rootMargin: "2000px" });
document.querySelectorAll("canvas").forEach((canvas) => watcher.observe(canvas));
