// The frame around the screens: navigation, the pipeline's state, signing in, and settings.

import { get, repeat, user } from "./api.js";
import { fill, h, isShortcut, svg } from "./dom.js";
import { compact, sentence } from "./format.js";
import { ask, card, field, form, notice, prose, table } from "./parts.js";
import alerts from "./screens/alerts.js";
import clusters from "./screens/clusters.js";
import deadLetters from "./screens/dead-letters.js";
import label from "./screens/label.js";
import models from "./screens/models.js";
import overview from "./screens/overview.js";
import record from "./screens/record.js";
import rules from "./screens/rules.js";

const SCREENS = [
  { path: "overview", title: "Overview", key: "O", show: overview, icon: "M2 12l4-5 3 3 5-7" },
  {
    path: "label",
    title: "Label",
    key: "L",
    show: label,
    badge: "requests",
    icon: "M2 2h6l6 6-6 6-6-6zM5 5h.1",
  },
  {
    path: "alerts",
    title: "Alerts",
    key: "A",
    show: alerts,
    badge: "alerts",
    icon: "M8 2l6.5 12h-13zM8 7v3M8 12h0",
  },
  {
    path: "clusters",
    title: "Clusters",
    key: "C",
    show: clusters,
    icon: "M6 2h4v4h-4zM2 10h4v4h-4zM10 10h4v4h-4z",
  },
  { path: "rules", title: "Rules", key: "R", show: rules, icon: "M2 3h12l-4.5 5.5v5l-3-1.5v-3.5z" },
  {
    path: "models",
    title: "Models",
    key: "M",
    show: models,
    icon: "M8 2l6 3.5-6 3.5-6-3.5zM2 10l6 3.5 6-3.5",
  },
  {
    path: "dead-letters",
    title: "Dead letters",
    key: "D",
    show: deadLetters,
    badge: "dead_letters",
    icon: "M2 3.5h12v9h-12zM2 4l6 5 6-5",
  },
  {
    path: "record",
    title: "Look up",
    key: "/",
    show: record,
    icon: "M7 2.5a4.5 4.5 0 100 9 4.5 4.5 0 000-9zM10.5 10.5l3.5 3.5",
  },
];
const THEMES = ["system", "light", "dark"];
const byId = (id) => document.getElementById(id);
const main = document.querySelector("main");
let leaving = new AbortController();
let isSignedIn;

for (const screen of SCREENS) {
  const icon = svg("svg", { viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d: screen.icon }));
  screen.count = h(`span.badge.${screen.path}`);
  screen.link = h("a", { href: `#/${screen.path}` }, icon, screen.title, screen.count);
}
fill(
  document.querySelector("nav"),
  SCREENS.map((screen) => screen.link),
);

function route() {
  if (takeToken() || !isSignedIn) return;
  const [path, query] = location.hash.slice(2).split("?");
  const screen = SCREENS.find((each) => each.path === path) ?? SCREENS[0];
  for (const each of SCREENS) each.link.ariaCurrent = each === screen ? "page" : null;
  document.title = `${screen.title} · ${byId("pipeline").textContent} · driftmill`;
  document.querySelector("dialog")?.close();
  leaving.abort();
  leaving = new AbortController();
  const root = h(".screen");
  main.replaceChildren(root);
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
  screen.show(root, leaving.signal, new URLSearchParams(query));
}

/** A link may bring the token after #, which a browser sends to no server. */
function takeToken() {
  const token = location.hash.match(/^#token=([\w.~+/=-]+)$/)?.[1];
  if (!token) return false;
  localStorage.setItem("token", token);
  history.replaceState(null, "", location.pathname);
  isSignedIn = undefined;
  return true;
}

function askForToken() {
  leaving.abort();
  async function signIn({ token }) {
    localStorage.setItem("token", token.trim().replace(/[^!-~]/g, "?"));
    await refresh();
    if (!isSignedIn) throw new Error("that is not this console's token");
  }
  const input = h("input", {
    name: "token",
    type: "password",
    required: true,
    autocomplete: "current-password",
  });
  const account = h("input", { autocomplete: "username", value: "driftmill", hidden: true });
  const hint = "Whoever started the server has it. This browser will remember it.";
  fill(
    main,
    h(
      ".sign-in",
      card("Sign in", form(signIn, account, field("Token", input, hint), h("button.primary", "Sign in"))),
    ),
  );
  input.focus();
}

function showProblem(problem) {
  const banner = byId("problem");
  if (banner.dataset.problem === (problem ?? "")) return;
  banner.dataset.problem = problem ?? "";
  const rest = " What you see may be out of date. The console tries again by itself.";
  fill(banner, problem && notice("bad", h("strong", prose(sentence(problem))), rest));
}

async function refresh() {
  try {
    const state = await get("state");
    user.name = localStorage.getItem("person") || state.person;
    byId("pipeline").textContent = byId("pipeline").title = state.name;
    byId("person").textContent = `Name: ${user.name}`;
    for (const { badge, count } of SCREENS)
      count.textContent = state[badge] ? compact(Number(state[badge].toPrecision(3))) : "";
    showProblem(state.loading ? null : state.problem);
    if (!isSignedIn) ((isSignedIn = true), route());
  } catch (error) {
    showProblem(error.status === 401 ? null : error.message);
    if (error.status === 401 && isSignedIn !== false) ((isSignedIn = false), askForToken());
  }
}

function setTheme(theme) {
  localStorage.setItem("theme", theme);
  document.documentElement.dataset.theme = theme;
  byId("theme").textContent = `Theme: ${theme}`;
}

function showKeys() {
  const rows = SCREENS.map(({ key, title }) => [h("kbd", key === "/" ? key : `Shift ${key}`), title]);
  ask("Keys", "Close", null, table(["Key", "Goes to"], [...rows, [h("kbd", "?"), "This list"]]));
}

byId("keys").onclick = showKeys;
byId("theme").onclick = () =>
  setTheme(THEMES[(THEMES.indexOf(localStorage.getItem("theme")) + 1) % THEMES.length]);
byId("person").onclick = () => {
  const input = h("input", { name: "name", value: user.name, required: true, maxlength: 100 });
  const keep = ({ name }) => (localStorage.setItem("person", name.trim()), refresh().then(route));
  ask(
    "Your name",
    "Save",
    keep,
    field("Name", input, "It is recorded with your commands, verdicts and skips."),
  );
};
addEventListener("hashchange", route);
addEventListener("keydown", (event) => {
  if (!isShortcut(event)) return;
  const screen = SCREENS.find(({ key }) => key === event.key && (event.shiftKey || key === "/"));
  if (screen) location.hash = `#/${screen.path}`;
  else if (event.key === "?") showKeys();
  else return;
  event.preventDefault();
});

setTheme(localStorage.getItem("theme") ?? THEMES[0]);
takeToken();
repeat(new AbortController().signal, 2, refresh);
