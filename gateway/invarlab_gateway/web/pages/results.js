// A job's tables and files.

import { escaped, get, query } from "../api.js";
import { fill, h } from "../dom.js";
import { bytes, count, some } from "../format.js";
import { card, download, empty, field, link, paged, pagedTable, table } from "../widgets.js";

const downloads = (path, name) =>
  h("span.row", ...["CSV", "Parquet", "JSON"].map((format) => {
    const suffix = format.toLowerCase();
    return download(`/v1/${path}/tables/${escaped(name)}.${suffix}`, `${name}.${suffix}`, format);
  }));

export function tablesView(path, tables, { name }) {
  const chosen = tables.find((each) => each.name === name);
  if (chosen) return tableView(path, chosen);
  const rows = tables.toSorted((a, b) => a.name.localeCompare(b.name)).map((each) => [
    link(`#/${path}/tables${query({ name: each.name })}`, each.name),
    each.n_rows,
    h("small", some(each.columns, each.columns.length, 8)),
    downloads(path, each.name),
  ]);
  return card(null, table(["Table", "Rows", "Columns", "Download"], rows, "table.listing.tables"));
}

function tableView(path, { name, columns, n_rows }) {
  const rows = paged(n_rows, 50, async (offset, limit) => {
    const { items } = await get(`${path}/tables/${escaped(name)}${query({ offset, limit })}`);
    return table(columns, items.map((row) => columns.map((column) => row[column])), "table.data");
  });
  const about = h("p.faint", `${count(n_rows, "row")}. Numbers are rounded here, and whole in a download.`);
  return card(name, h("div.row", link(`#/${path}/tables`, "All tables"), downloads(path, name)), about, rows);
}

export async function filesView(path) {
  const files = await get(`${path}/artifacts`);
  if (!files.length) return empty("No files", "All of its results are tables.");
  const row = ({ name, size }) => {
    const href = `/v1/${path}/artifacts/${escaped(name)}`;
    const shown = /\.(png|svg|html)$/.test(name) ? h("a", { href, target: "_blank" }, name) : name;
    return [shown, h("span.number", bytes(size)), download(href, name.split("/").at(-1))];
  };
  const [list, search] = [h("div"), h("input", { type: "search", oninput: show })];
  function show() {
    const found = files.filter((file) => file.name.toLowerCase().includes(search.value.toLowerCase()));
    const none = h("p.faint", "No file has that in its name.");
    fill(list, found.length ? pagedTable(["File", "Size", ""], found, row, "table.listing") : none);
  }
  show();
  return card(null, h("div.controls", field("Find a file", search)), list);
}
