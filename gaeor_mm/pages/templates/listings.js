// Rows or cards that can be searched, filtered, sorted and downloaded.

const UNACCENTED = { ß: "ss", ø: "o", ł: "l", đ: "d", ı: "i", æ: "ae", œ: "oe", "’": "'" };
const byName = new Intl.Collator(undefined, { numeric: true }).compare;
const counted = (number) => number.toLocaleString("en");

/** Return what is left of a text without accents, case, spaces, underscores and hyphens. */
function bare(text) {
  const letters = text.normalize("NFKD").toLowerCase().replace(/[\u0300-\u036f\s_\p{Pd}]/gu, "");
  return letters.replace(/[ßøłđıæœ’]/g, (letter) => UNACCENTED[letter]);
}

class Listing {
  tag = "";
  #texts = new WeakMap();

  constructor(root) {
    this.root = root;
    this.body = root.querySelector(".items");
    this.search = root.querySelector("input");
    this.filters = [...root.querySelectorAll("[data-tag]")];
    this.headings = [...root.querySelectorAll(":scope > .wide th")];
    this.step = this.limit = Number(root.dataset.step);

    this.search.oninput = () => this.restart();
    for (const button of this.filters) {
      button.onclick = () => {
        this.tag = button.dataset.tag;
        this.restart();
      };
    }
    this.headings.forEach((heading, column) => (heading.onclick = () => this.sort(column)));
    root.querySelector(".more button").onclick = () => {
      this.limit *= 4;
      this.refresh();
    };
    for (const button of root.querySelectorAll("[data-format]")) {
      button.onclick = () => this.save(button.dataset.format);
    }
    this.refresh();
    root.classList.add("ready");
  }

  /** Return each searched part of an item by itself, so that no match spans two. */
  textsOf(item) {
    if (!this.#texts.has(item)) {
      const parts = item.cells ?? item.querySelectorAll("[data-find]");
      this.#texts.set(item, Array.from(parts, (part) => bare(part.textContent)));
    }
    return this.#texts.get(item);
  }

  valueOf(row, column) {
    const text = row.cells[column].textContent;
    if (this.headings[column].className !== "number") return text;
    return text ? Number(text) : null;
  }

  recordsOf(item) {
    if (!item.cells) return JSON.parse(item.dataset.records);
    return [this.headings.map((heading, column) => [heading.textContent, this.valueOf(item, column)])];
  }

  /** Return the words of the chosen filter and of the search, where they are in force. */
  get conditions() {
    const filter = this.filters.find((button) => this.tag && button.dataset.tag === this.tag);
    const sought = bare(this.search.value) && `“${this.search.value.trim()}”`;
    return [filter?.dataset.words, sought].filter(Boolean);
  }

  restart() {
    this.limit = this.step;
    this.refresh();
  }

  /** Drop the filter and the search. */
  reset() {
    this.tag = this.search.value = "";
    this.refresh();
  }

  refresh() {
    const items = [...this.body.children];
    const wanted = bare(this.search.value);
    const found = items.filter((item) => !wanted || this.textsOf(item).some((text) => text.includes(wanted)));
    const tagged = (tag) => found.filter((item) => !tag || item.dataset.tags.split(" ").includes(tag));
    for (const button of this.filters) {
      const { tag, words } = button.dataset;
      const count = tagged(tag).length;
      button.textContent = `${words} ${counted(count)}`;
      button.setAttribute("aria-pressed", tag === this.tag);
      button.hidden = Boolean(tag) && !count && tag !== this.tag;
    }
    this.matches = tagged(this.tag);
    const places = new Map(this.matches.map((item, place) => [item, place]));
    for (const item of items) {
      item.hidden = !places.has(item);
      item.classList.toggle("later", places.get(item) >= this.limit);
    }
    this.describe(items.length);
  }

  describe(total) {
    const { root, conditions } = this;
    const count = this.matches.length;
    const all = `${counted(total)} ${root.dataset.plural}`;
    let status = "";
    if (conditions.length) {
      status = count ? `Only ${counted(count)} of the ${all}:` : `Nothing among the ${all} matches`;
      status += ` ${conditions.join(", ")}.`;
    }
    root.querySelector(".status").textContent = status;
    root.querySelector(".downloads span").textContent = `Download ${status ? `these ${counted(count)}` : "all"}`;
    root.querySelectorAll("[data-format]").forEach((button) => (button.disabled = !count));
    const more = root.querySelector(".more");
    more.hidden = count <= this.limit;
    more.firstChild.textContent = `Showing ${counted(this.limit)} of ${counted(count)}. Show more`;
  }

  sort(column) {
    const heading = this.headings[column];
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    this.headings.forEach((other) => other.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const compare = heading.className === "number" ? (a, b) => a - b : byName;
    const rows = Array.from(this.body.children, (row) => [this.valueOf(row, column), row]);
    rows.sort(([a], [b]) => sign * compare(a, b));
    this.body.replaceChildren();
    for (const [, row] of rows) this.body.append(row);
    this.refresh();
  }

  save(format) {
    const parts = [this.root.id, ...this.conditions].join(" ").toLowerCase().match(/[\p{L}\p{N}]+/gu);
    download(this.matches.flatMap((item) => this.recordsOf(item)), parts.join("-"), format);
  }
}

const listings = new Map(Array.from(document.querySelectorAll(".listing"), (root) => [root.id, new Listing(root)]));

// Paper cannot be unfolded.
addEventListener("beforeprint", () => {
  const folded = document.querySelectorAll("details:not([open], .screen)");
  folded.forEach((details) => (details.open = true));
  addEventListener("afterprint", () => folded.forEach((details) => (details.open = false)), { once: true });
});
