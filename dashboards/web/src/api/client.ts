/** Typed calls to the API. `schema.d.ts` is generated from its OpenAPI document by `make lint`. */
import { keepPreviousData, type UseQueryResult, useMutation, useQuery, useQueryClient } from "@tanstack/react-query";
import { token } from "../state/preferences";
import type { components, paths } from "./schema";

export type Schemas = components["schemas"];

type Json<Content> = Content extends { content: { "application/json": infer Value } } ? Value : never;
type ReplyOf<Operation> = Operation extends { responses: { 200: infer Content } } ? Json<Content> : never;
type PathWith<Method extends "get" | "post"> = {
  [Path in keyof paths]: paths[Path][Method] extends object ? Path : never;
}[keyof paths];

export type Reply<Path extends PathWith<"get">> = ReplyOf<paths[Path]["get"]>;
type Given<Values> = [Values] extends [never] ? Record<string, never> : Values;
export type Query<Path extends PathWith<"get">> = Given<NonNullable<paths[Path]["get"]["parameters"]["query"]>>;
type Body<Path extends PathWith<"post">> = Json<NonNullable<paths[Path]["post"]["requestBody"]>>;

export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** Lists repeat their name, and empty values are left out. */
export function queryString(values: object): string {
  const pairs = Object.entries(values).flatMap(([name, value]) =>
    [value].flat().flatMap((each) => (each == null || each === "" ? [] : [[name, String(each)]])),
  );
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

async function send<Result>(url: string, options: RequestInit): Promise<Result> {
  const headers = new Headers({ "Content-Type": "application/json" });
  if (token.get()) headers.set("Authorization", `Bearer ${token.get()}`);
  const response = await fetch(url, { ...options, headers }).catch(() => {
    throw new ApiError(0, "The server cannot be reached.");
  });
  if (response.ok) return response.json();
  const failure = await response.json().catch(() => ({ detail: `The server answered ${response.status}.` }));
  throw new ApiError(response.status, failure.detail);
}

interface Options {
  enabled?: boolean;
  /** Milliseconds between refreshes. */
  every?: number;
  /** While the next reply loads, go on showing this one. */
  hold?: boolean;
}

export function useGet<Path extends PathWith<"get">>(
  path: Path,
  query?: Query<Path>,
  { enabled, every, hold }: Options = {},
): UseQueryResult<Reply<Path>> {
  const url = path + queryString(query ?? {});
  return useQuery({
    queryKey: [url, token.use()],
    queryFn: ({ signal }) => send<Reply<Path>>(url, { signal }),
    enabled,
    refetchInterval: every,
    placeholderData: hold ? keepPreviousData : undefined,
  });
}

/** A POST, after which everything on the page is read again. */
export function usePost<Path extends PathWith<"post">>(path: Path) {
  const cache = useQueryClient();
  return useMutation({
    mutationFn: (body: Body<Path>) =>
      send<ReplyOf<paths[Path]["post"]>>(path, { method: "POST", body: JSON.stringify(body) }),
    onSuccess: () => void cache.invalidateQueries(),
  });
}
