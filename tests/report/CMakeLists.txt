mezzo_add_test(report SOURCES report_test.cpp LIBRARIES mezzo_report)
