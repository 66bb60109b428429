"""The field suites: real tables with a natural shift, one Parquet file each."""

from collections.abc import Mapping

# Each suite's description, and its tasks as source>target.
POPULATIONS: Mapping[str, tuple[str, str]] = {
    "heart-disease": (
        "Heart disease, in other hospitals",
        "cleveland>hungary cleveland>long_beach hungary>switzerland hungary>cleveland",
    ),
    "adult": (
        "Incomes in a census, for other groups of people",
        "us_male>us_female us_female>us_male us_male>foreign_born",
    ),
    "bank-marketing": (
        "A bank's sales calls, in later years",
        "2008>2009 2009>2010 2008>2010",
    ),
    "flight-delay": (
        "Late flights, from other airports",
        "EWR>JFK JFK>LGA LGA>EWR",
    ),
    "electricity": (
        "Electricity prices, in later half-years",
        "period_1>period_2 period_3>period_4 period_4>period_5 period_2>period_5",
    ),
    "wine-quality": (
        "Good wines, of the other colour",
        "white>red red>white",
    ),
    "software-defects": (
        "Classes with bugs, in other Java projects",
        "ant-1.7>camel-1.6 xalan-2.6>jedit-4.1 poi-3.0>lucene-2.4 ant-1.7>poi-3.0",
    ),
    "forest-cover": (
        "Kinds of forest, in other wilderness areas",
        "rawah>comanche_peak comanche_peak>rawah rawah>neota",
    ),
    "diabetes-readmission": (
        "Hospital readmissions, of patients admitted another way",
        "referral>emergency_room emergency_room>referral emergency_room>transfer",
    ),
    "hotel-cancellation": (
        "Cancelled bookings, in another hotel or year",
        "city_2016-17>resort_2016-17 resort_2016-17>city_2016-17 city_2015-16>city_2016-17 "
        "resort_2015-16>resort_2016-17",
    ),
}
MEASUREMENTS: Mapping[str, tuple[str, str]] = {
    "activity-positions": (
        "Activities from a motion sensor that is worn elsewhere",
        "right_arm>left_arm left_arm>right_arm right_leg>left_leg left_leg>right_leg right_arm>torso "
        "torso>right_leg",
    ),
    "emg-myo-subjects": (
        "Hand gestures from other people's muscle signals",
        "subject1>subject2 subject2>subject3 subject3>subject4 subject4>subject5 subject5>subject6 "
        "subject6>subject1",
    ),
    "bearing-cwru": (
        "Bearing faults, at another load or sensor position",
        "drive_sensor_0hp>drive_sensor_3hp drive_sensor_3hp>drive_sensor_0hp "
        "fan_sensor_0hp>fan_sensor_3hp fan_sensor_3hp>fan_sensor_0hp drive_sensor_1hp>fan_sensor_1hp "
        "fan_sensor_1hp>drive_sensor_1hp",
    ),
    "wifi-phones": (
        "Indoor position from WiFi signals, on other phones",
        "LG>BLU BLU>LG HTC>OP3 OP3>MOTO MOTO>S7 S7>HTC",
    ),
    "microbiome-crc": (
        "Colorectal cancer from gut bacteria, in other studies",
        "ZellerG_2014>YuJ_2015 YuJ_2015>ZellerG_2014 FengQ_2015>ZellerG_2014 ZellerG_2014>FengQ_2015 "
        "YuJ_2015>VogtmannE_2016 FengQ_2015>YuJ_2015",
    ),
    "scrna-pbmc-chemistry": (
        "Blood cell types, sequenced with another chemistry",
        "10x_5p>10x_3pv2 10x_5p>10x_3pv1 10x_3pv2>10x_5p 10x_3pv2>10x_3pv1 10x_3pv1>10x_5p 10x_3pv1>10x_3pv2",
    ),
    "crops-modis-years": (
        "Crops seen from a satellite, in another season",
        "season2014>season2015 season2015>season2014",
    ),
    "speech-digits-speakers": (
        "Spoken digits, from other speakers",
        "speaker1>speaker2 speaker2>speaker3 speaker3>speaker4 speaker4>speaker5 speaker5>speaker6 "
        "speaker6>speaker1",
    ),
    "cytof-batches": (
        "Blood cells in mass cytometry, on another day",
        "p1_baseline_day1>p1_baseline_day2 p1_baseline_day2>p1_baseline_day1 "
        "p2_baseline_day1>p2_baseline_day2 p2_baseline_day2>p2_baseline_day1 "
        "p2_3month_day1>p2_3month_day2 p2_3month_day2>p2_3month_day1",
    ),
}
TEXTS: Mapping[str, tuple[str, str]] = {
    "text-sentences": (
        "Sentiment of sentences, from other review sites",
        "amazon>imdb amazon>yelp imdb>amazon imdb>yelp yelp>amazon yelp>imdb",
    ),
    "text-intent-languages": (
        "Requests to an assistant, in other languages",
        "german>bavarian german>swiss_german german>dutch english>dutch english>danish english>german",
    ),
}
REGRESSIONS: Mapping[str, tuple[str, str]] = {
    "california-housing": (
        "House values, in other regions of California",
        "hour_from_ocean>inland inland>near_bay near_bay>near_ocean hour_from_ocean>near_bay",
    ),
    "ames-prices": (
        "Prices of houses that were built in a later era",
        "pre1946>1946-1979 1946-1979>1980on pre1946>1980on",
    ),
    "bike-sharing": (
        "Bicycles hired in an hour, in later half-years",
        "2011H1>2011H2 2011H2>2012H2 2011H1>2012H1 2012H1>2012H2",
    ),
    "air-sensor-co": (
        "Carbon monoxide from drifting sensors, in later seasons",
        "2004_spring>2004_summer 2004_spring>2004_autumn 2004_summer>2004-05_winter "
        "2004_autumn>2004-05_winter",
    ),
    "gas-turbine-nox": (
        "A gas turbine's nitrogen oxides, in later years",
        "2011>2012 2012>2013 2013>2014 2011>2015",
    ),
    "nir-tablets": (
        "The active ingredient of tablets, on another spectrometer",
        "instrument_1>instrument_2 instrument_2>instrument_1",
    ),
}
