import type { UseQueryResult } from "@tanstack/react-query";
import type { ReactNode } from "react";

/** Shows a reply, or says that it is loading or why it failed. A reply that is being replaced is dimmed. */
export function Loaded<Data>({
  query,
  children,
}: {
  query: UseQueryResult<Data>;
  children: (data: Data) => ReactNode;
}) {
  if (query.error) return <Failure error={query.error} retry={query.refetch} />;
  if (query.data === undefined) {
    return (
      <p className="state loading" role="status">
        Loading…
      </p>
    );
  }
  return (
    <div className="loaded" aria-busy={query.isPlaceholderData}>
      {children(query.data)}
    </div>
  );
}

export function Failure({ error, retry }: { error: Error | null; retry?: () => void }) {
  if (!error) return null;
  return (
    <div className="notice bad" role="alert">
      <pre>{error.message}</pre>
      {retry && (
        <button type="button" onClick={() => retry()}>
          Try again
        </button>
      )}
    </div>
  );
}

export function Empty({ children }: { children: ReactNode }) {
  return <div className="state">{children}</div>;
}
