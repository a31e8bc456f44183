// Facts of the browser, as hooks.
import { useSyncExternalStore } from "react";

function on(event: string): (changed: () => void) => () => void {
  return (changed) => {
    addEventListener(event, changed);
    return () => removeEventListener(event, changed);
  };
}

const onHash = on("hashchange");
const onVisibility = on("visibilitychange");

/** The open thread's id lives in the address, so a reload comes back to it. */
export function useThreadId(): string | null {
  return useSyncExternalStore(onHash, () =>
    new URLSearchParams(location.hash.slice(1)).get("thread"),
  );
}

export function useVisible(): boolean {
  return useSyncExternalStore(onVisibility, () => !document.hidden);
}

/** `crypto.randomUUID` is missing on plain HTTP from another machine. */
export function randomId(): string {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  const hex = Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
  return hex.replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}
