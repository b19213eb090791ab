import { QueryClient, QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { App } from "./App";
import { takeTokenFromAddress } from "./state/preferences";
import "./styles/base.css";
import "./styles/layout.css";
import "./styles/parts.css";

takeTokenFromAddress();
// The server is often on this machine, and so reachable when the browser calls itself offline.
const always = { networkMode: "always", retry: false } as const;
const cache = new QueryClient({ defaultOptions: { queries: { ...always, gcTime: 30_000 }, mutations: always } });

createRoot(document.getElementById("app") as HTMLElement).render(
  <QueryClientProvider client={cache}>
    <App />
  </QueryClientProvider>,
);
