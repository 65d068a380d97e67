// Where the user is, beyond the view that the URL names: the list, its search, open folders and forms.
// Each history entry has a copy, for Back and Reload. A new tab starts from the latest copy.

export const place = { tab: "Resources", query: "", isRegex: false, match: "", folders: {}, forms: {} };

export function loadPlace() {
  Object.assign(place, history.state ?? JSON.parse(localStorage.place ?? "{}"));
}

export function savePlace(changes) {
  localStorage.place = JSON.stringify(Object.assign(place, changes));
  history.replaceState(place, "");
}

// Fills a form with what was last typed into it, and keeps what is typed from now on.
export function rememberForm(form, key) {
  const inputs = [...form.querySelectorAll("input")];
  inputs.forEach((input, at) => (input.value = place.forms[key]?.[at] ?? ""));
  form.addEventListener("input", () =>
    savePlace({ forms: { ...place.forms, [key]: inputs.map((input) => input.value) } }));
}
