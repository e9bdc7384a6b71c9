// The server holds all state and renders all pages. This sends forms without losing the place, and keeps pages current.
const POLL_MILLISECONDS = 400;
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const byId = (id) => document.getElementById(id);
const parse = (html) => new DOMParser().parseFromString(html, "text/html");

// One request at a time, so that an old answer never replaces a newer one.
let queue = Promise.resolve();
function inTurn(work) {
  const done = () => (byId("offline").hidden = true), failed = () => (byId("offline").hidden = false);
  return (queue = queue.then(work).then(done, failed));
}

function showPage(html) {
  const open = all("details[open][id]").map((details) => details.id);
  const state = byId("panel")?.dataset.state;
  document.querySelector("main").replaceWith(parse(html).querySelector("main"));
  for (const id of open) byId(id)?.setAttribute("open", "");
  if (state === "running" || byId("panel")?.dataset.state !== state) scrollTo(0, 0);
  prepare();
}

function refuse(place, textContent) {
  for (const old of all(".refusal")) old.remove();
  place.append(Object.assign(document.createElement("p"), { className: "problem refusal", role: "alert", textContent }));
}

async function submit(form, submitter) {
  const response = await fetch(form.getAttribute("action"), { method: "POST", body: new FormData(form, submitter) });
  const text = await response.text();
  for (const field of response.ok ? all("[data-kept]", form) : []) sessionStorage.removeItem(keptAs(field));
  if (!response.ok) {
    for (const input of all("[type=file]", form)) input.value = "";
    refuse(submitter?.closest("aside") ?? form, text);
  } else if (response.url === location.href.split("#")[0]) showPage(text);
  else location.assign(response.url);
}

function send(form, submitter) {
  if (document.body.ariaBusy) return;
  const focused = document.activeElement.id;
  document.body.ariaBusy = "true";
  document.querySelector("main").inert = true;
  inTurn(() => submit(form, submitter)).then(() => {
    document.body.ariaBusy = null;
    document.querySelector("main").inert = false;
    byId(focused)?.focus({ preventScroll: true });
  });
}

function showProblem([place, text]) {
  const parts = place.split("."), spots = all("[data-problem]");
  let spot;
  for (; parts.length && !spot; parts.pop()) spot = spots.find((one) => one.dataset.problem === parts.join("."));
  const item = document.createElement("li"), field = spot?.closest(".field");
  item.textContent = field ? `${field.querySelector("label").textContent}: ${text}` : text;
  if (spot) {
    spot.append(spot.hidden ? text : `\n${text}`);
    spot.hidden = false;
    field?.querySelector("input, select").setAttribute("aria-invalid", "true");
    spot.closest("details")?.setAttribute("open", "");
  }
  return item;
}

let isCheckDue = false;
function checkStudy() {
  if (isCheckDue || !byId("study")) return;
  isCheckDue = true;
  inTurn(async () => {
    isCheckDue = false;
    const form = byId("study"), response = await fetch(form.dataset.check, { method: "POST", body: new FormData(form) });
    const { problems, text, remark } = response.ok ? await response.json() : { problems: [["", await response.text()]] };
    for (const spot of all("[data-problem]")) Object.assign(spot, { hidden: true, textContent: "" });
    for (const field of all("[aria-invalid]")) field.removeAttribute("aria-invalid");
    byId("problems").replaceChildren(...problems.map(showProblem));
    byId("verdict").textContent = problems.length ? `${problems.length} to put right` : "Ready";
    byId("invite").disabled = problems.length > 0;
    byId("text").textContent = text;
    Object.assign(byId("remark"), { textContent: remark, hidden: !remark });
  });
}

async function poll() {
  const panel = byId("panel");
  if (panel?.dataset.state !== "running") return;
  const fresh = parse(await (await fetch(panel.dataset.address)).text()).getElementById("panel");
  if (fresh.dataset.state !== "running") showPage(await (await fetch(location.href)).text());
  else if (!fresh.isEqualNode(panel)) panel.replaceWith(fresh);
}

// Text that was typed and not yet sent. It is dropped once the server has another value for that field.
const keptAs = (field) => JSON.stringify([location.pathname, field.name]);

function prepare() {
  for (const field of all("[data-kept]")) {
    const [base, typed] = JSON.parse(sessionStorage.getItem(keptAs(field))) ?? [];
    if (base === field.defaultValue) field.value = typed;
    else sessionStorage.removeItem(keptAs(field));
  }
  checkStudy();
}

addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  event.preventDefault();
  // A sample that was typed in to be left out, but not saved, would take part.
  const unsaved = all("[data-kept]").find((field) => field.form !== event.target && field.value !== field.defaultValue);
  if (unsaved && event.target.matches("[data-after-saving]")) {
    unsaved.closest("details").open = true;
    unsaved.focus();
    refuse(unsaved.form, "Save this change first.");
  } else send(event.target, event.submitter);
});
addEventListener("change", ({ target }) => target.matches("[data-submits]") && send(target.form));
addEventListener("input", ({ target }) => {
  if (target.matches("[data-kept]")) sessionStorage.setItem(keptAs(target), JSON.stringify([target.defaultValue, target.value]));
  if (target.matches("#study :not([data-submits])")) checkStudy();
  for (const row of target.matches("[data-filters]") ? all("tbody tr", target.closest(".card")) : []) {
    row.hidden = !row.textContent.toLowerCase().includes(target.value.toLowerCase());
  }
});

prepare();
(async () => {
  for (;;) {
    await new Promise((wake) => setTimeout(wake, POLL_MILLISECONDS));
    if (byId("panel")?.dataset.state === "running") await inTurn(poll);
  }
})();
