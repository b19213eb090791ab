import { Link, Route, Switch, useLocation } from "wouter";
import { useGet } from "./api/client";
import { Alerts } from "./pages/Alerts";
import { ChangeDrawer } from "./pages/cube/ChangeDrawer";
import { Cube } from "./pages/cube/Cube";
import { Devices } from "./pages/devices/Devices";
import { Intents } from "./pages/intents/Intents";
import { Overview } from "./pages/Overview";
import { SignIn } from "./pages/SignIn";
import { Traffic } from "./pages/traffic/Traffic";
import { Empty, Loaded } from "./parts/Loaded";
import { theme, token, zone } from "./state/preferences";
import { useView } from "./state/view";
import { zoneName } from "./text/time";

const PAGES = [
  { path: "/", name: "Overview", page: Overview },
  { path: "/traffic", name: "Traffic", page: Traffic },
  { path: "/changes", name: "Change cube", page: Cube },
  { path: "/intents", name: "Intents", page: Intents },
  { path: "/devices", name: "Devices", page: Devices },
  { path: "/alerts", name: "Alerts", page: Alerts },
];

export function App() {
  const [here] = useLocation();
  const change = useView().get("change");
  const caller = useGet("/api/caller");
  const [scheme, clockZone] = [theme.use(), zone.use()];
  document.documentElement.dataset.theme = scheme;
  return (
    <div className="app">
      <a className="skip" href="#content">
        Skip to the content
      </a>
      <aside className="side">
        <span className="brand">
          <img src="/cube.svg" alt="" width={24} height={24} /> flowcube
        </span>
        <nav className="pages" aria-label="Pages">
          {PAGES.map(({ path, name }) => (
            <Link key={path} href={path} aria-current={path === here}>
              {name}
            </Link>
          ))}
        </nav>
        <div className="preferences">
          <button
            type="button"
            title="Switch time zone"
            onClick={() => zone.set(clockZone === "utc" ? "local" : "utc")}
          >
            {clockZone === "utc" ? "Times in UTC" : `Local: ${zoneName()}`}
          </button>
          <button type="button" onClick={() => theme.set(scheme === "dark" ? "light" : "dark")}>
            {scheme === "dark" ? "Light theme" : "Dark theme"}
          </button>
          {token.use() && (
            <button type="button" onClick={() => token.set("")}>
              Sign out
            </button>
          )}
        </div>
      </aside>
      {/* Charts take their colours and zone when they are made, so a change of either makes the page anew. */}
      <main id="content" tabIndex={-1} key={scheme + clockZone}>
        <Loaded query={caller}>
          {({ role, notice }) =>
            role === "reader" || role === "admin" ? (
              <>
                {notice && <p className="notice info">{notice}</p>}
                <Switch>
                  {PAGES.map(({ path, page }) => (
                    <Route key={path} path={path} component={page} />
                  ))}
                  <Empty>There is no such page.</Empty>
                </Switch>
                {change && <ChangeDrawer id={change} />}
              </>
            ) : (
              <SignIn needs="reader" />
            )
          }
        </Loaded>
      </main>
    </div>
  );
}
