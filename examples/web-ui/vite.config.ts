import { defineConfig } from "vite";

export default defineConfig({
  // The libraries say "use client", which means nothing without a React server.
  build: {
    chunkSizeWarningLimit: 1500,
    rolldownOptions: { checks: { moduleLevelDirective: false } },
  },
  server: {
    port: 3000,
    // The Host header stays the page's own, so the listener takes the page for one of its own.
    proxy: { "/ag-ui": { target: "http://127.0.0.1:4200", changeOrigin: false } },
  },
});
