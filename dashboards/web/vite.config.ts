import { defineConfig } from "vite";

export default defineConfig({
  build: { outDir: "../flowcube_dashboards/static", emptyOutDir: true, chunkSizeWarningLimit: 1200 },
  // `npm run dev` works beside a `flowcube serve` on its default port.
  server: { proxy: { "/api": { target: "http://127.0.0.1:8470", changeOrigin: false } } },
});
