// The caller's secret. It is in no cookie, so no other site can make a request that carries it.

const SCOPES = ["read", "write", "admin"];
const tabs = new BroadcastChannel("makoflow");

/** The last answer of GET /v1/me. */
export let me = null;

export const secret = () => sessionStorage.getItem("secret");
export const may = (scope) => SCOPES.indexOf(me.caller.scope) >= SCOPES.indexOf(scope);

export function identify(answer) {
  me = answer;
}

function keep(value) {
  me = null;
  if (value) sessionStorage.setItem("secret", value);
  else sessionStorage.removeItem("secret");
  dispatchEvent(new Event("session"));
}

/** Signs all tabs in or, with null, out. */
export function setSecret(value) {
  tabs.postMessage({ secret: value });
  keep(value);
}

tabs.onmessage = ({ data }) => {
  if (data === "ask") {
    if (secret()) tabs.postMessage({ secret: secret() });
  } else if (data.secret !== secret()) keep(data.secret);
};
if (!secret()) tabs.postMessage("ask");
