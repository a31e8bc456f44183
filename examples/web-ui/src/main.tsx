import "./no-eval";
import "./style.css";

import { createRoot } from "react-dom/client";

import { App } from "./App";
import { takeTokenFromLink } from "./listener";

takeTokenFromLink();
addEventListener("hashchange", () => {
  if (takeTokenFromLink()) location.reload();
});
createRoot(document.getElementById("root")!).render(<App />);
