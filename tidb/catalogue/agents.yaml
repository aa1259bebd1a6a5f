# What agents load beyond the skill pack, and what they may not claim without evidence.
specialists:
  autox:
    about: SQL tuning. It proves which statement and plan caused the load, and weighs indexes and bindings.
    family: sql
  transaction-handbook:
    about: Locks, conflicts, retries and the commit protocol.
    family: transaction
  ticdc-health-inspection:
    about: The stages of a changefeed. Take its knowledge only, and start no inspection of its own.
    family: cdc
  tikv-cdc:
    about: TiKV's side of change capture, which is resolved timestamps, locks and incremental scans.
    family: cdc
    when: [ticdc_resolved_ts_lag_high, tikv_resolved_ts_stuck]

# Claims are matched in lower case, with `_`, `-` and runs of white space as one space, and without Markdown's marks.
guards:
  read_hotspot_from_cpu_alone:
    must_not_claim: Do not claim a read hotspot from TiKV CPU alone.
    classes: [read_path_hotspot]
    implied_by: [read_path_hotspot]
    claims: ['\bread (path )?hot ?spot', '\bhot read', '读热点']
    unless_tags: [tikv_unified_read_high, tikv_read_volume_skew]
  hotspot_from_cpu_alone:
    must_not_claim: Do not claim a hotspot of any kind from CPU alone.
    classes: [write_ingest_bottleneck, sql_plan_or_query_workload]
    claims: ['\bhot ?spot', '\bhot regions?\b', '\bregions? (is|are|was|were) hot\b', '热点']
    unless_tags: [tikv_unified_read_high, tikv_read_volume_skew, tikv_hot_regions_split, tikv_write_thread_high,
      tikv_write_volume_high, txn_lock_wait_high, txn_write_conflicts_high]
  index_advice_without_plan:
    must_not_claim: Do not advise adding, dropping or forcing an index without the plan or the schema.
    classes: [read_path_hotspot, sql_plan_or_query_workload, transaction_contention]
    claims:
      - '\b(add|adding|create|creating|build|building|introduce|introducing|define|put|drop|dropping|remove|force|forcing|needs?|lacks?|recommend|suggest) ((a|an|the|some|one|another|new|unique|composite|compound|covering|secondary|suitable|proper|better|missing|global|prefix|expression|multi|column|\S+ \S+ column) ){0,4}ind(ex|exes|ices)\b(?: ?[^ a-z]| ?$| (on|for|to|over|that|which|so|and|or|if|covering|with|in|of|idx|hint|named|called|\S+ on|\S+ ?\())'
      - '\b(alter table \S+|create( unique)?) (add |drop )?(unique )?(index|key)\b'
      - '\b(missing|lack of( an?)?|absence of( an?)?) (\w+ )?ind(ex|exes|ices)\b'
      - '\bind(ex|exes|ices)( on [^;]{1,60}?)? (is missing|are missing|is needed|is required|(should|must|could|needs to) be (added|created|built|dropped)|would (help|fix|avoid|remove))'
      - '\b(should|must|needs? to) be indexed\b|(^|[.;:] |\bshould |\bto )index (the |\S+ )(\S+ )?(columns?|fields?)\b'
      - '\b(use|force|ignore) ?index ?\('
      - '\b(use|consider|try) an? ((new|composite|compound|covering|secondary) )+index\b|\b(consider|try) an index on\b'
      - '(加|建|删除|缺少|缺失).{0,8}索引'
    unless_holds: [plan, operators, schema]
  plan_change_without_plan:
    must_not_claim: Do not claim that a plan changed unless a changed plan was seen.
    classes: [sql_plan_or_query_workload]
    claims: ['\bplan (has |had )?(regress|flip|chang)\w*', '\b(regressed|changed) (its |the )?(execution |query )?plan\b', '执行计划(回退|突变|变化)',
      '\b(chose|picked|switched to) (another|a (different|new|worse)) (execution |query )?plan\b']
    unless_tags: [slow_query_plan_changed, tidb_operator_mix_changed]
  cleared_by_topsql_absence:
    must_not_claim: Do not clear SQL because TopSQL shows nothing. It keeps only the heaviest statements.
    classes: [sql_plan_or_query_workload, tidb_runtime_or_compute]
    claims:
      - '(\b(absent|missing) from|\b(not|nothing|no \w+) (shows? (up )?|appears? |listed |seen )?in) top ?sql,? (so|therefore|hence|thus|which) [^.;]{0,60}(not (the|a|to) (cause|problem|blame)|rule[sd] out|cleared|innocent)'
      - '\btop ?sql (is empty|shows nothing|has nothing),? (so|therefore|hence|thus|which) [^.;]{0,60}(not (the|a|to) (cause|problem|blame)|rule[sd] out|cleared|innocent)'
  disk_without_latency:
    must_not_claim: Do not blame a disk without its latency in the window. Neither a busy disk nor a changed volume shows it.
    classes: [control_plane_or_storage_io_stall, write_ingest_bottleneck]
    claims:
      - '\b(slow|stalled|stalling|throttled|failing|degraded) (disk|ebs|ssd)s?\b'
      - '\b(disk|ebs|iops)( i/?o)? ((is|was) the )?(stall|throttl|bottleneck)\w*'
      - '\b(disk|ebs|ssd)s? (is|are|was|were) (too )?(slow|throttled|degraded)\b'
    unless_tags: [pd_etcd_disk_latency_spike, tikv_disk_sync_slow, host_disk_latency_high, tikv_slow_store,
      tikv_raft_append_slow, tikv_disk_reads_slow, tikv_reads_wait_for_disk, tikv_storage_read_wait]
  leak_without_growth:
    must_not_claim: Do not claim a memory leak from one high reading. It takes growth over hours or days.
    classes: [tidb_runtime_or_compute]
    claims: ['\b(memory|heap) leak', '\bleak(s|ing|ed) memory\b', '\b(memory|heap) (is|was) leaking\b', '内存泄[漏露]']
    unless_tags: [tidb_memory_growth, tikv_memory_growth]
  deadlock_without_deadlocks:
    must_not_claim: Do not call lock waits a deadlock unless deadlocks were counted.
    classes: [transaction_contention]
    claims: ['\bdead ?lock', '死锁']
    unless_tags: [txn_deadlocks]
  healthy_because_unseen:
    must_not_claim: Do not call anything healthy because its data is missing or it is not deployed.
    classes: [evidence_unreliable_or_missing, cdc_replication_lag]
    claims:
      - '\b(no (data|metrics|logs)|(data|metrics|logs) (is|are) missing|not deployed),? (so|therefore|hence|thus|which means) [^.;]{0,40}\b(is|are|was|were) (healthy|normal|fine)\b'
      - '\b(healthy|normal|fine),? (because|since|as) [^.;]{0,40}\b(no (data|metrics|logs)|not deployed)\b'
