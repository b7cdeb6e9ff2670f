// The stretch of a turn's time that is in view, and the axis and bars drawn to its scale.

class Timeline {
  static NARROWEST = 0.01;

  constructor(turn) {
    this.turn = turn;
    this.length = Math.max(turn.root.duration, Timeline.NARROWEST);
    // Work can begin before a turn or outlast it. Zooming out shows that too.
    this.earliest = turn.rows.reduce((least, row) => Math.min(least, row.start), 0);
    this.latest = turn.rows.reduce((most, row) => Math.max(most, row.start + row.duration), this.length);
    this.fit();
  }

  get width() { return this.to - this.from; }
  get isWhole() { return this.from === 0 && this.to === this.length; }
  x(ms) { return clamp(((ms - this.from) / this.width) * this.pixels, -10, this.pixels + 10); }
  fit() { [this.from, this.to] = [0, this.length]; }
  pan(share) { this.view(this.from + share * this.width, this.width); }

  view(from, width) {
    width = clamp(width, Timeline.NARROWEST, this.latest - this.earliest);
    this.from = clamp(from, this.earliest, this.latest - width);
    this.to = this.from + width;
  }

  // The instant `pivot` stays where it is on the screen.
  zoom(factor, pivot) {
    const width = Math.max(this.width * factor, Timeline.NARROWEST);
    this.view(pivot - ((pivot - this.from) * width) / this.width, width);
  }

  drawAxis(axis) {
    this.pixels = Math.max(axis.clientWidth, 1);
    const least = (this.width * 90) / this.pixels;
    const unit = [3600000, 60000, 1000].find((size) => least > size / 2) ?? 1;
    const power = 10 ** Math.floor(Math.log10(least / unit));
    const step = unit * power * [1, 2, 5, 10].find((times) => unit * power * times >= least);
    const reach = Math.max(this.to, -this.from);
    const [size, name] = unit > 1000 ? [unit, unit > 60000 ? "h" : "min"] : reach >= 1000 ? [1000, "s"] : [1, "ms"];
    const digits = clamp(Math.ceil(-Math.log10(step / size) - 1e-9), 0, 9);
    this.grid = "";
    axis.replaceChildren();
    for (let number = Math.ceil(this.from / step); number * step < this.to; number++) {
      const x = Math.round(this.x(number * step));
      const text = `${((number * step) / size).toFixed(digits)} ${name}`;
      axis.appendChild(make("span", "", x + 7 * text.length < this.pixels && text)).style.left = `${x}px`;
      this.grid += `M${x} 0h1v99h-1z`;
    }
  }

  bar(row) {
    const paths = new Map([["grid", this.grid]]);
    const add = (look, outline) => paths.set(look, (paths.get(look) ?? "") + outline);
    const box = (look, left, right, height) => add(look, `M${left} ${13 - height / 2}H${right}v${height}H${left}z`);
    const end = row.start + row.duration;
    if (end >= this.from && row.start <= this.to) {
      const left = Math.min(Math.round(this.x(row.start)), this.pixels - 2);
      const right = Math.max(Math.round(this.x(end)), left + 2);
      const isSliver = right - left === 2 && row.decides;
      box(`${"link" in row ? "dashed" : isSliver ? "own" : "pale"} ${colourOf(row.category)}`, left, right, 14);
      if (!("link" in row)) this.drawSlices(row, box);
    }
    if (row.start < this.from - this.width / 200) add("beyond", "M0 13l5 -4v8z");
    if (end > this.to + this.width / 200) add("beyond", `M${this.pixels} 13l-5 -4v8z`);

    const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
    for (const [look, outline] of paths) {
      const path = svg.appendChild(document.createElementNS(svg.namespaceURI, "path"));
      path.setAttribute("class", look);
      path.setAttribute("d", outline);
    }
    return svg;
  }

  // Each pixel takes the colour of the instant at its middle, so a bar costs no more than its width.
  drawSlices(row, box) {
    const { slices, rows } = this.turn;
    const from = Math.max(row.start, this.from);
    const to = Math.min(row.start + row.duration, this.to);
    let at = 0;
    for (let high = slices.length; at < high; ) {
      const middle = (at + high) >> 1;
      if (slices[middle][0] > from) high = middle;
      else at = middle + 1;
    }
    for (let left = Math.round(this.x(from)), reached = from; at < slices.length && reached < to; at++) {
      const [end, owner] = slices[at];
      reached = Math.min(end, to);
      const right = Math.round(this.x(reached));
      if (right > left && owner >= row.index && owner <= row.last) {
        const isOwn = rows[owner].standsFor === row || owner === row.index;
        box(`${isOwn ? "own" : "beneath"} ${colourOf(rows[owner].category)}`, left, right, isOwn ? 14 : 5);
      }
      left = right;
    }
  }
}
