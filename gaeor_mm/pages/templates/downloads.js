// Tables as files, made in the browser so that they need no server.

const FORMULA = /^('*\s*[=+\-@]|'*[\t\r])/;

/** Return a CSV cell. An apostrophe keeps a spreadsheet from running text as a formula. */
function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  return `"${FORMULA.test(value) ? "'" : ""}${value.replaceAll('"', '""')}"`;
}

function asCsv(rows) {
  const text = rows.map((row) => row.map(csvCell).join(",") + "\r\n").join("");
  // Excel needs the byte order mark to show accents. Without any, it would only trip programs.
  return new Blob([/[^\0-\x7f]/.test(text) ? "\ufeff" : "", text], { type: "text/csv" });
}

function asWorkbook([header, ...rows]) {
  const headings = header.map((value) => ({ value, fontWeight: "bold" }));
  const cells = rows.map((row) => row.map((value) => (value === "" ? null : value)));
  const columns = header.map((heading, column) => {
    const longest = rows.reduce((most, row) => Math.max(most, `${row[column] ?? ""}`.length), 0);
    return { width: 2 + Math.min(40, Math.max(heading.length, longest)) };
  });
  return writeXlsxFile([headings, ...cells], { sheet: "gaeor", stickyRowsCount: 1, columns }).toBlob();
}

/** Save records, each a list of [heading, value] pairs, as `name` in "csv" or "xlsx" format. */
async function download(records, name, format) {
  const maps = records.map((record) => new Map(record));
  const header = [...new Set(maps.flatMap((map) => [...map.keys()]))];
  const rows = [header, ...maps.map((map) => header.map((heading) => map.get(heading) ?? null))];
  const link = document.createElement("a");
  link.href = URL.createObjectURL(format === "csv" ? asCsv(rows) : await asWorkbook(rows));
  link.download = `${name}.${format}`;
  link.click();
}
