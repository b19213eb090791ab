import type { ReactNode } from "react";
import { useGet } from "../api/client";
import { token } from "../state/preferences";

export function SignIn({ needs }: { needs: "reader" | "admin" }) {
  return (
    <form
      className="card welcome"
      action={(form) =>
        token.set(
          String(form.get("token"))
            .replace(/[^ -~]/g, "")
            .trim(),
        )
      }
    >
      <h2>{needs === "admin" ? "Sign in to make changes" : "Sign in"}</h2>
      <p className="muted">
        <code>flowcube token {needs}</code>, run in the server's workspace, prints the token.
      </p>
      {token.use() && <p className="notice warn">The token that you gave does not have the {needs} role.</p>}
      <div className="row">
        <input name="token" type="password" aria-label="Token" placeholder="Token" required />
        <button type="submit" className="primary">
          Sign in
        </button>
      </div>
    </form>
  );
}

export function ForAdmins({ children }: { children: ReactNode }) {
  const { data } = useGet("/api/caller");
  return data && (data.role === "admin" ? children : <SignIn needs="admin" />);
}
