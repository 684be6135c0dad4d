// The API's OpenAPI document, as a page.

import { get } from "../api.js";
import { h } from "../dom.js";
import { card, heading, link, prose, table } from "../widgets.js";

const BOUNDS = { minimum: "≥", exclusiveMinimum: ">", maximum: "≤", exclusiveMaximum: "<" };

const joined = (parts, separator) => parts.flatMap((part, at) => (at ? [separator, part] : [part]));
const orderOf = (entries) => entries.toSorted(([a], [b]) => a.localeCompare(b));

function reveal(name) {
  const entry = document.getElementById(`schema-${name}`);
  entry.open = true;
  entry.querySelector("summary").focus();
}

function typeOf(schema = {}) {
  const name = schema.$ref?.split("/").at(-1);
  if (name) return h("button.plain", { onclick: () => reveal(name) }, name);
  const branches = schema.anyOf ?? schema.oneOf;
  if (branches) return joined(branches.map(typeOf), " or ");
  const choices = "const" in schema ? [schema.const] : schema.enum;
  if (choices) return joined(choices.map((each) => h("code", String(each))), ", ");
  if (schema.type === "array") return ["list of ", typeOf(schema.items ?? schema.prefixItems?.[0])];
  const values = Object.values(schema.patternProperties ?? {})[0] ?? schema.additionalProperties;
  if (values instanceof Object) return ["mapping to ", typeOf(values)];
  const bounds = Object.keys(BOUNDS).filter((key) => key in schema).map((key) => ` ${BOUNDS[key]} ${schema[key]}`);
  return [schema.type ?? "anything", bounds.join(",")];
}

const fieldTable = (fields) =>
  table(["Name", "Type", "Default", "Meaning"], fields.map(({ name, schema, required, description }) => [
    h("code.number", name),
    typeOf(schema),
    required ? "required" : h("code", JSON.stringify(schema.default)),
    prose(description ?? schema.description),
  ]));

const bodies = (content = {}) =>
  Object.entries(content).map(([type, { schema = {} }]) => [
    h("code", type),
    Object.keys(schema).length > 0 && [" ", typeOf(schema)],
  ]);

function route({ method, path, summary, description, parameters, requestBody, responses }) {
  const answers = Object.entries(responses).map(([status, each]) =>
    status === "default" ? ["Any error", each.description] : [status, bodies(each.content)],
  );
  return h("details.route",
    h("summary", h("b", method.toUpperCase()), h("code", path), " ", h("small", summary)),
    description && h("p", prose(description)),
    parameters && fieldTable(parameters.map((each) => ({ ...each, name: `${each.name} (${each.in})` }))),
    requestBody && h("p", "Body: ", bodies(requestBody.content)),
    table(["Status", "Answer"], answers));
}

function schemaEntry([name, schema]) {
  const { properties = {}, required = [], description } = schema;
  const fields = Object.keys(properties).map((key) => ({
    name: key,
    schema: properties[key],
    required: required.includes(key),
  }));
  return h("details.route", { id: `schema-${name}` },
    h("summary", h("code", name)),
    description && h("p", prose(description)),
    fields.length ? fieldTable(fields) : h("p", typeOf(schema)));
}

export async function referencePage() {
  const { info, paths, components } = await get("/openapi.json");
  const routes = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, each]) => ({ ...each, method, path })),
  );
  const usage = prose("Routes under `/v1` need `Authorization: Bearer KEY`. A spec is JSON or YAML. ");
  const about = [`Version ${info.version}. `, usage, link("/openapi.json", "openapi.json")];
  return [
    heading("REST API", about),
    [...Map.groupBy(routes, (each) => each.tags?.[0] ?? "other")].map(([tag, group]) => card(tag, group.map(route))),
    card("Schemas", orderOf(Object.entries(components.schemas)).map(schemaEntry)),
  ];
}
