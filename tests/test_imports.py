from graphlib import TopologicalSorter

import grimp


def test_no_module_imports_itself_through_others():
    """Imports inside functions and under TYPE_CHECKING count. A cycle raises CycleError, which names it."""
    graph = grimp.build_graph("driftkeel", cache_dir=None)
    # The root package only lists the public names, which it imports on first use.
    modules = graph.modules - {"driftkeel"}
    imported = {module: graph.find_modules_directly_imported_by(module) & modules for module in modules}
    order = list(TopologicalSorter(imported).static_order())
    assert order.index("driftkeel.core.errors") < order.index("driftkeel.monitor.config")
