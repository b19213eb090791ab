/** What this browser remembers. What a view shows is in its URL instead. */
import { useSyncExternalStore } from "react";

function remembered<Value extends string>(name: string, fallback: () => Value) {
  const listeners = new Set<() => void>();
  const get = () => (localStorage.getItem(`flowcube.${name}`) as Value | null) ?? fallback();
  const subscribe = (listener: () => void) => {
    listeners.add(listener);
    return () => listeners.delete(listener);
  };
  return {
    get,
    use: () => useSyncExternalStore(subscribe, get),
    set(value: Value) {
      localStorage.setItem(`flowcube.${name}`, value);
      for (const listener of listeners) listener();
    },
  };
}

export const token = remembered<string>("token", () => "");
export const zone = remembered<"utc" | "local">("zone", () => "utc");
export const theme = remembered<"light" | "dark">("theme", () =>
  matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light",
);

/** The sign-in address carries the token in its fragment, which no request or log sees. Keep it out of the history. */
export function takeTokenFromAddress() {
  const offered = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!offered) return;
  token.set(offered);
  history.replaceState(null, "", location.pathname + location.search);
}
