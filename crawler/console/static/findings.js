// Selection and decisions on the findings pages. The handlers use the functions of console.js.
"use strict";

const listRowBoxes = () => [...document.querySelectorAll(".incidents input[type=checkbox]")];
const getSelectionBox = (name) => document.querySelector(`.selection [name=${name}]`);

function showSelectionCount() {
  const checkedCount = listRowBoxes().filter((box) => box.checked).length;
  const count = getSelectionBox("all").checked ? getSelectionBox("all").dataset.count : checkedCount;
  getSelectionBox("page").checked = checkedCount === listRowBoxes().length;
  document.querySelector(".bulk .count").textContent = formatMessage("selected", { count });
}

function buildRequestBody(form, action) {
  const boxes = getSelectionBox("all").checked ? [getSelectionBox("all")] : listRowBoxes().filter((box) => box.checked);
  const body = { filter: JSON.parse(form.dataset.filter), whole_incidents: true };
  if (!getSelectionBox("all").checked) body.ids = boxes.map((box) => box.value);
  if (action === "recheck") return body;
  Object.assign(body, { versions: boxes.map((box) => box.dataset.version), reason: form.elements.reason.value });
  return action === "accept" ? { ...body, until: form.elements.until.value } : body;
}

// `post` calls `reset` only on success, so a rejected action keeps its selection and its reason.
async function postForm(form, url, body) {
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  await post({ dataset: { post: url }, reset: () => form.reset() }, JSON.stringify(body));
  form.ariaBusy = null;
}

document.addEventListener("change", ({ target }) => {
  if (!target.closest(".incidents, .selection")) return;
  if (target.closest(".selection")) listRowBoxes().forEach((box) => (box.checked = target.checked));
  if (target.name !== "all") getSelectionBox("all").checked = false;
  showSelectionCount();
});

document.addEventListener("click", ({ target }) => {
  if (!target.matches(".bulk button")) return;
  const { form, value: action } = target;
  postForm(form, form.dataset.route + action, buildRequestBody(form, action));
});

document.addEventListener("submit", (event) => {
  const form = event.target;
  // Enter in the reason field of the bulk form must not choose an action.
  if (form.matches(".bulk, [data-decision]")) event.preventDefault();
  if (!form.dataset.decision) return;
  const { reason, until, site_wide: siteWide, whole_incidents: wholeIncident } = form.elements;
  const isWhole = Boolean(wholeIncident?.checked);
  postForm(form, form.dataset.decision, {
    reason: reason.value,
    until: until.value,
    site_wide: siteWide.checked,
    whole_incidents: isWhole,
    versions: [isWhole ? form.dataset.incidentVersion : form.dataset.version],
  });
});

// A page restored from the back-forward cache keeps the values that were chosen before leaving it.
addEventListener("pageshow", ({ persisted }) => persisted && [...document.forms].forEach((form) => form.reset()));
