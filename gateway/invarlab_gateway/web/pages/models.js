import { get, getAll, query } from "../api.js";
import { h } from "../dom.js";
import { count, short, some } from "../format.js";
import { card, empty, facts, field, form, heading, jumpSelect, later, link, pagedTable, table } from "../widgets.js";

const CHOICES = [["all", "All"], ["blocks", "The output of each block"], ["last", "The last"]];

export async function modelsPage(_, { search = "" }) {
  const input = h("input", { type: "search", value: search, autofocus: Boolean(search) });
  const find = () => (location.hash = `#/models${query({ search: input.value.trim() })}`);
  const row = ({ name, label, family, weights }) => [
    link(`#/models/layers${query({ name, label })}`, label ?? name),
    family ?? "this project's",
    some(weights, weights.length, 4),
  ];
  const list = (models) => {
    if (!models.length) return empty("No model has that name", "Try a part of it, such as resnet or vit.");
    return card(null, pagedTable(["Model", "Family", "Weights"], models, row, "table.listing"));
  };
  return [
    heading("Models", "The zoo, and this project's own."),
    card(null, form(field("Name", input, "timm's models are listed only in a search."), "Search", find)),
    later(getAll(`models${query({ search, limit: 1000 })}`).then(list)),
  ];
}

export function modelPage(_, { name = "", label, layers = "all" }) {
  const address = (layers) => `#/models/layers${query({ name, label, layers })}`;
  const row = (layer) => [h("code", layer.name), layer.type, layer.shape.join(" × "), layer.n_units];
  const show = ({ items, preprocessing: { size, interpolation, mean, sd } }) => [
    card("Input", facts([
      ["Size", `${size} × ${size} pixels, ${interpolation}`],
      ["Mean", mean?.map(short).join(", ")],
      ["Standard deviation", sd?.map(short).join(", ")],
    ])),
    card(count(items.length, "layer"),
      field("Show", jumpSelect(CHOICES, layers, address)),
      table(["Layer", "Type", "Shape", "Units"], items.map(row))),
  ];
  return [
    heading(label ?? name, ["In a spec: ", h("code", `models: [{name: ${JSON.stringify(name)}}]`)]),
    later(get(`models/${encodeURIComponent(name)}/layers${query({ layers })}`).then(show)),
  ];
}
