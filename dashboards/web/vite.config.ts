import { defineConfig } from "vite";

export default defineConfig({
  build: {
    outDir: "../flowcube_dashboards/static",
    emptyOutDir: true,
    chunkSizeWarningLimit: 1200,
    // The libraries' "use client" marks are for server rendering, which this app has none of.
    rolldownOptions: { onLog: (level, log, show) => log.code === "MODULE_LEVEL_DIRECTIVE" || show(level, log) },
  },
  // `npm run dev` works beside a `flowcube serve` on its default port.
  server: { proxy: { "/api": { target: "http://127.0.0.1:8470", changeOrigin: false } } },
});
