import { useEffect, useState } from "react";

import { useVisible } from "./browser";
import { type Listing, SignedOut, watch } from "./listener";

const RETRY_MS = 1000;

export type Link = "connecting" | "up" | "down" | "signed-out";

/** The project's threads, kept up to date across restarts of the daemon. */
export function useListing(): { listing: Listing | undefined; link: Link } {
  const [listing, setListing] = useState<Listing>();
  const [link, setLink] = useState<Link>("connecting");
  // A browser has six connections to a server for all its tabs, so hidden ones give theirs up.
  const visible = useVisible();
  useEffect(() => {
    const abort = new AbortController();
    async function keepWatching(): Promise<void> {
      while (!abort.signal.aborted) {
        try {
          for await (const next of watch(abort.signal)) {
            setListing(next);
            setLink("up");
          }
        } catch (error) {
          if (error instanceof SignedOut) return setLink("signed-out");
        }
        if (!abort.signal.aborted) setLink("down");
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      }
    }
    if (visible) void keepWatching();
    return () => abort.abort();
  }, [visible]);
  return { listing, link };
}
