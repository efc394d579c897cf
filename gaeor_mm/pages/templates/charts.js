// The audit's map and dendrogram, on both of which a name can be found.

const LINE = 14; // the height of a name on the map, in pixels
const CELL = 7; // the side of the squares in which the map's room is counted
const MARGIN = 24;

/** Mark the elements whose name holds what is typed in a chart's box, and pass them on. */
function onSearch(chart, elements, then) {
  const search = chart.querySelector("input");
  const names = elements.map((element) => bare(element.textContent));
  search.oninput = () => {
    const wanted = bare(search.value);
    const found = elements.filter((element, n) => element.classList.toggle("found", !!wanted && names[n].includes(wanted)));
    const exact = elements[names.indexOf(wanted)];
    const said = found.length ? `${counted(found.length)} found.` : "Nothing matches.";
    chart.querySelector(".status").textContent = wanted && said;
    then(exact ?? found[0]);
  };
}

function shape(kind, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", kind);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

/** Return the squares of the map that a rectangle touches. */
function cellsUnder(left, top, width, height) {
  const cells = [];
  for (let x = Math.floor(left / CELL); x * CELL < left + width; x++) {
    for (let y = Math.floor(top / CELL); y * CELL < top + height; y++) cells.push(x * 2 ** 14 + y);
  }
  return cells;
}

/** Yield the corners that a name of some width may have around its dot, the nearest first. */
function* placesAround({ x, y }, width, rings) {
  for (let ring = 0; ring < rings; ring++) {
    const reach = 9 + ring * LINE;
    for (const eighth of [0, 4, 6, 2, 7, 1, 5, 3]) {
      const across = Math.cos((eighth * Math.PI) / 4);
      const down = Math.sin((eighth * Math.PI) / 4);
      const end = { x: x + reach * across, y: y + reach * down };
      const left = end.x + (width * (Math.round(across) - 1)) / 2;
      yield { left, top: end.y + (LINE * (Math.round(down) - 1)) / 2, end };
    }
  }
}

function setUpMap(chart) {
  const frame = chart.querySelector(".map");
  const svg = frame.querySelector("svg");
  const names = svg.querySelector("g");
  const pen = document.createElement("canvas").getContext("2d");
  pen.font = "12px system-ui, sans-serif";
  const dots = Array.from(svg.querySelectorAll("circle"), (circle) => ({
    circle,
    across: circle.getAttribute("cx") / 1000,
    down: circle.getAttribute("cy") / 600,
    width: pen.measureText(circle.textContent).width,
  }));
  const isFew = dots.length <= 200;
  let zoom = 1;

  function name(dot, width, height, taken) {
    const isFound = dot.circle.matches(".found");
    const length = dot.width * (isFound ? 1.15 : 1);
    for (const { left, top, end } of placesAround(dot, length, isFew || isFound ? 6 : 1)) {
      if (left < 0 || top < 0 || left + length > width || top + LINE > height) continue;
      const cells = cellsUnder(left, top + 2, length, LINE - 4);
      if (cells.some((cell) => taken.has(cell))) continue;
      cells.forEach((cell) => taken.add(cell));
      const text = shape("text", { x: left, y: top + LINE - 3, class: isFound ? "found" : "" });
      text.textContent = dot.circle.textContent;
      names.append(text);
      names.prepend(shape("line", { x1: dot.x, y1: dot.y, x2: end.x, y2: end.y }));
      return true;
    }
    return false;
  }

  function draw() {
    const width = zoom * (frame.offsetWidth - 2);
    const height = zoom * (frame.offsetHeight - 2);
    svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
    svg.setAttribute("width", width);
    svg.setAttribute("height", height);
    frame.style.overflow = zoom > 1 ? "auto" : "hidden";
    names.replaceChildren();
    for (const dot of dots) {
      dot.x = MARGIN + dot.across * (width - 2 * MARGIN);
      dot.y = MARGIN + dot.down * (height - 2 * MARGIN);
      dot.circle.setAttribute("cx", dot.x);
      dot.circle.setAttribute("cy", dot.y);
      dot.circle.setAttribute("r", dot.circle.matches(".found") ? 6 : isFew ? 4 : 2.5);
    }
    // What is sought is named first, and over other dots if need be.
    const taken = new Set();
    const found = new Set(dots.filter((dot) => dot.circle.matches(".found")));
    let named = [...found].filter((dot) => name(dot, width, height, taken)).length;
    for (const dot of dots) cellsUnder(dot.x - 2, dot.y - 2, 4, 4).forEach((cell) => taken.add(cell));
    named += dots.filter((dot) => !found.has(dot) && name(dot, width, height, taken)).length;
    const rest = `${counted(named)} of ${counted(dots.length)} have room for their name. Zoom in or search for the others.`;
    chart.querySelector(".named").textContent = named < dots.length ? rest : "";
  }

  function centreOn(x, y) {
    frame.scrollTo(x - frame.clientWidth / 2, y - frame.clientHeight / 2);
  }

  for (const button of chart.querySelectorAll("[data-zoom]")) {
    button.onclick = () => {
      const x = (frame.scrollLeft + frame.clientWidth / 2) / zoom;
      const y = (frame.scrollTop + frame.clientHeight / 2) / zoom;
      zoom = Math.min(32, Math.max(1, zoom * button.dataset.zoom));
      draw();
      centreOn(x * zoom, y * zoom);
    };
  }
  onSearch(chart, dots.map((dot) => dot.circle), (best) => {
    draw();
    if (best) centreOn(best.cx.baseVal.value, best.cy.baseVal.value);
  });
  new ResizeObserver(() => matchMedia("print").matches || draw()).observe(frame, { box: "border-box" });
}

function setUpTree(chart) {
  const frame = chart.querySelector(".tree");
  onSearch(chart, [...frame.querySelectorAll("p")], (best) => {
    if (best) frame.scrollTop = best.offsetTop - frame.clientHeight / 2;
  });
}

setUpMap(document.querySelector("#map"));
setUpTree(document.querySelector("#tree"));
