// The calls of bmv2's Thrift interface that attaching needs. Fields that are left out here are skipped on reading.

struct Exact { 1: binary value }
struct Range { 1: binary low, 2: binary high }
struct Match { 1: i32 kind, 2: optional Exact exact, 6: optional Range range }
struct Options { 1: i32 priority }
struct Entry { 1: list<Match> key, 4: i32 handle }
exception Refused { 1: i32 code }

service Standard {
  i64 bm_register_read(1: i32 context, 2: string name, 3: i32 index) throws (1: Refused refused)
  list<i64> bm_register_read_all(1: i32 context, 2: string name) throws (1: Refused refused)
  void bm_register_write(1: i32 context, 2: string name, 3: i32 index, 4: i64 value) throws (1: Refused refused)
  void bm_register_write_range(1: i32 context, 2: string name, 3: i32 start, 4: i32 stop, 5: i64 value)
    throws (1: Refused refused)

  list<Entry> bm_mt_get_entries(1: i32 context, 2: string table) throws (1: Refused refused)
  void bm_mt_delete_entry(1: i32 context, 2: string table, 3: i32 handle) throws (1: Refused refused)
  i32 bm_mt_add_entry(
    1: i32 context, 2: string table, 3: list<Match> key, 4: string action, 5: list<binary> data, 6: Options options
  ) throws (1: Refused refused)
}

service SimpleSwitch {
  i64 get_time_elapsed_us()
}
