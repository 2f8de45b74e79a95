#include "platform/catalog_scan.h"

#include "platform/compat.h"

extern "C" {
#include "access/detoast.h"
#include "access/heapam.h"
#include "access/heaptoast.h"
#include "access/xlogutils.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "storage/smgr.h"
}

namespace pool_manager {
namespace {

struct ToastChunk {
  Oid value;
  int32 sequence;
  varlena data;
};

List* append_visible_tuples(List* tuples, Oid catalog, Buffer buffer, Snapshot snapshot) {
  Page page = BufferGetPage(buffer);
  const auto last = static_cast<OffsetNumber>(PageGetMaxOffsetNumber(page));
  for (OffsetNumber offset = FirstOffsetNumber; offset <= last; ++offset) {
    ItemId item = PageGetItemId(page, offset);
    if (!ItemIdIsNormal(item)) continue;
    HeapTupleData tuple{};
    tuple.t_data = reinterpret_cast<HeapTupleHeader>(PageGetItem(page, item));
    tuple.t_len = ItemIdGetLength(item);
    tuple.t_tableOid = catalog;
    ItemPointerSet(&tuple.t_self, BufferGetBlockNumber(buffer), offset);
    if (HeapTupleSatisfiesVisibility(&tuple, snapshot, buffer)) {
      tuples = lappend(tuples, heap_copytuple(&tuple));
    }
  }
  return tuples;
}

}  // namespace

List* read_shared_heap(Oid catalog, Snapshot snapshot) {
  // The lock also brings the file name up to date after a VACUUM FULL.
  LockRelationOid(catalog, AccessShareLock);
  Relation relation = compat::open_shared_storage(catalog);
  List* tuples = NIL;
  const BlockNumber blocks = smgrnblocks(RelationGetSmgr(relation), MAIN_FORKNUM);
  for (BlockNumber block = 0; block < blocks; ++block) {
    const Buffer buffer = ReadBuffer(relation, block);
    LockBuffer(buffer, BUFFER_LOCK_SHARE);
    tuples = append_visible_tuples(tuples, catalog, buffer, snapshot);
    UnlockReleaseBuffer(buffer);
  }
  FreeFakeRelcacheEntry(relation);
  UnlockRelationOid(catalog, AccessShareLock);
  return tuples;
}

varlena* fetch_shared_value(varlena* value, Oid toast_table, Snapshot snapshot) {
  if (!VARATT_IS_EXTERNAL_ONDISK(value)) return value;
  varatt_external pointer{};
  VARATT_EXTERNAL_GET_POINTER(pointer, value);
  const size_t size = VARATT_EXTERNAL_GET_EXTSIZE(pointer);
  auto* whole = static_cast<varlena*>(palloc0(size + VARHDRSZ));
  if (VARATT_EXTERNAL_IS_COMPRESSED(pointer)) {
    SET_VARSIZE_COMPRESSED(whole, size + VARHDRSZ);
  } else {
    SET_VARSIZE(whole, size + VARHDRSZ);
  }

  List* chunks = read_shared_heap(toast_table, snapshot);
  size_t copied = 0;
  for (int i = 0; i < list_length(chunks); ++i) {
    const auto& chunk = form_of<ToastChunk>(static_cast<HeapTuple>(list_nth(chunks, i)));
    const size_t offset = static_cast<size_t>(chunk.sequence) * TOAST_MAX_CHUNK_SIZE;
    const size_t length = VARSIZE_ANY_EXHDR(&chunk.data);
    if (chunk.value != pointer.va_valueid || offset + length > size) continue;
    memcpy(VARDATA(whole) + offset, VARDATA_ANY(&chunk.data), length);
    copied += length;
  }
  list_free_deep(chunks);
  if (copied != size) elog(ERROR, "missing chunks of toast value %u", pointer.va_valueid);
  return whole;
}

}  // namespace pool_manager
