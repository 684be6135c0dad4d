// A study's selective units.

import { getAll } from "../api.js";
import { fill, h } from "../dom.js";
import { count, labelTexts, words } from "../format.js";
import { card, empty, field, form, link, notice, pagedTable, select } from "../widgets.js";
import { unitAddress, unitView } from "./unit.js";

const MOST_ROWS = 100_000;
const NETWORK = ["model", "seed", "stimulus_seed", "layer"];
const COLUMNS = ["class", "channel", "row", "column", "token", "p", "selectivity_index", "type", "preferred_level"];

const pick = (row, columns) => Object.fromEntries(columns.map((column) => [column, row[column]]));
const choices = (rows, column) => [["", "All"], ...new Set(rows.map((row) => row[column]))];

/** A sweep's columns come after `stimulus_seed`. */
const sweptColumns = ({ columns }) => columns.slice(columns.indexOf("stimulus_seed") + 1);

export async function unitsView({ id }, tables, { unit, set }) {
  if (unit) return unitView(id, JSON.parse(unit), set);
  const entry = (name) => tables.find((each) => each.name === name);
  async function read(name) {
    const rows = entry(name) ? await getAll(`studies/${id}/tables/${name}?limit=10000`, MOST_ROWS) : [];
    // Recorded neurons share these tables, and have no images to show.
    return rows.filter((row) => row.stimulus_seed != null);
  }
  const [groups, units, types] = await Promise.all(["selective_counts", "selective_units", "unit_types"].map(read));
  const swept = sweptColumns(entry("selective_counts"));
  const identify = (row, ...more) => JSON.stringify(pick(row, [...NETWORK, ...swept, ...more]));
  const address = (row, unit) => unitAddress(id, { ...pick(row, NETWORK), labels: pick(row, swept), unit });
  const typeOf = new Map(types.map((row) => [identify(row, "unit"), row]));
  const unitsOf = Map.groupBy(units, (row) => identify(row));

  const varies = (column) => groups.some((row) => row[column] !== groups[0][column]);
  const varying = ["seed", "stimulus_seed", ...swept].filter(varies);
  const title = (row) => [row.model, ...labelTexts(pick(row, varying)), row.layer].join(", ");
  const networks = [...new Map(groups.map((row) => [identify(row), title(row)]))];
  const [network, target, type] = [networks, choices(units, "class"), choices(types, "type")].map((options) =>
    select(options, null, { onchange: show }),
  );
  const list = h("div");
  function show() {
    const found = (unitsOf.get(network.value) ?? [])
      .map((row) => ({ ...typeOf.get(identify(row, "unit")), ...row }))
      .filter((row) => [row.class, ""].includes(target.value) && [row.type, ""].includes(type.value))
      .sort((a, b) => a.p - b.p);
    const columns = COLUMNS.filter((column) => found.some((row) => row[column] != null));
    const cells = (row) => [link(address(row, row.unit), `Unit ${row.unit}`), ...columns.map((column) => row[column])];
    const none = empty("No selective units here", "Any unit can still be opened by its number.");
    fill(list, found.length ? pagedTable(["Unit", ...columns.map(words)], found, cells, "table.data", 25) : none);
  }
  show();

  const number = h("input", { type: "number", min: 0, required: true });
  const open = () => (location.hash = address(JSON.parse(network.value), Number(number.value)));
  const isCut = ["selective_units", "unit_types"].some((name) => entry(name)?.n_rows > MOST_ROWS);
  const filters = [field("Network and layer", network), field("Class", target), types.length > 0 && field("Type", type)];
  return [
    isCut && notice("partial", `Only the first ${count(MOST_ROWS, "unit")} are listed here. The tables have all.`),
    card("Selective units", h("div.row.controls", filters), list),
    card("Any other unit of that layer", form(field("Unit", number, "Its flat index in the layer"), "Open", open)),
  ];
}
